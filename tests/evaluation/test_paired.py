"""Paired tests between models, and the tumour's volume among them."""

import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk  # noqa: N813
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from fedmarker.errors import CaseError
from fedmarker.evaluation.auc import stratified_auc
from fedmarker.evaluation.comparison.delong import PairedAucs, adjust_by_holm
from fedmarker.evaluation.comparison.results import VOLUME, Difference
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.features.extractor import Extraction
from fedmarker.features.volume import Volume
from fedmarker.study.plan import Plan
from tests.networks.scans import network_plan
from tests.support import cohort, plan_for, run, run_recorded

TWO = {"one": {"inputs": {"columns": ["x0"]}}, "all": {"inputs": {"columns": ["x*"]}}}
NO_SHAPE = {"parameters": {"featureClass": {"firstorder": ["Mean"]}}}


def test_sites_give_procs_paired_tests(data):
    """A model of one column ranks as that column does."""
    expected = next(iter(json.loads((data / "statistics/expected.json").read_text()).values()))
    patients = pd.read_csv(data / "statistics/aSAH.csv")
    patients = patients.assign(y=(patients["outcome"] == "Poor").astype(int))
    table = pd.concat([patients.assign(site=site) for site in "ab"], ignore_index=True)
    models = {name: {"inputs": {"columns": [name]}} for name in ("wfns", "ndka", "s100b")}
    plan = plan_for(train="a", validate="b", models=models, min_cell=1)
    found = run(plan, table.assign(patient_id=table.index)).results.comparators["y"].external
    for comparison in (found, found.sites["b"]):
        pairs = {f"{pair.first}-{pair.second}": pair.difference for pair in comparison.pairs}
        assert pairs.keys() == expected["paired_delong"].keys()
        for name, test in expected["paired_delong"].items():
            own = pairs[name]
            assert [own.z, own.p, *own.ci] == pytest.approx(
                [test["z"], test["p"], *test["ci95"]], abs=1e-9
            )
        holm = multipletests([own.p for own in pairs.values()], method="holm")[1]
        assert [own.p_holm for own in pairs.values()] == pytest.approx(holm)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_equals_statsmodels(p):
    family = [Difference(value=0, p=own) for own in p]
    adjust_by_holm([*family, Difference(value=1)])
    assert [own.p_holm for own in family] == pytest.approx(multipletests(p, method="holm")[1])


def held_out(labels, scores, splits):
    rows = np.arange(len(labels))
    return HeldOut(rows=rows, scores=scores, called=labels, labels=labels, splits=splits)


@given(st.integers(0, 1000), st.sampled_from([2, 3]))
def test_variances_are_those_of_each_auc_alone(seed, classes):
    rng = np.random.default_rng(seed)
    labels, splits = np.arange(24) % classes, rng.integers(3, size=24)
    scores = {name: rng.integers(5, size=(24, 1 if classes == 2 else 3)) / 5 for name in "ab"}
    aucs = PairedAucs.of(held_out(labels, scores["a"], splits), scores, 1)
    for place, own in enumerate(scores.values()):
        auc = stratified_auc(held_out(labels, own, splits).strata())
        found = aucs.values[place], aucs.covariance[place, place]
        assert found == pytest.approx((auc.value, auc.variance))


def test_reversing_an_entry_is_negating_its_scores():
    a, b = np.random.default_rng(0).integers(6, size=(2, 30, 1)) / 6
    held = held_out(np.arange(30) % 2, a, np.zeros(30))
    turned = PairedAucs.of(held, {"a": a, "b": b}, 1).reversed("b")
    negated = PairedAucs.of(held, {"a": a, "b": -b}, 1)
    assert turned.values == pytest.approx(negated.values)
    assert turned.covariance == pytest.approx(negated.covariance)


def test_a_difference_without_variance_has_no_infinite_z():
    labels = np.arange(10) % 2
    right = labels[:, None] * 1.0
    scores = {"right": right, "same": 2 * right, "flat": 0 * right}
    aucs = PairedAucs.of(held_out(labels, right, np.zeros(10)), scores, 1)
    assert aucs.difference("right", "same").p == 1
    assert aucs.difference("right", "flat") == Difference(value=0.5)


def test_sites_combine_as_the_headline_does_and_a_small_one_is_withheld():
    table = cohort(0, (60, 45, 50, 30))
    table.loc[table["site"] == "d", "y"] = [1, 1] + [0] * 28
    study, transport = run_recorded(plan_for(train="ab", validate="cd", models=TWO), table)
    found = study.results.comparators["y"]
    for name, model in study.results.models.items():
        for own, metrics in ((found.cv, model.cv), (found.external, model.external)):
            assert [own.aucs[name].value, *own.aucs[name].ci] == pytest.approx(
                [metrics.auc, *metrics.auc_ci]
            )
    small = found.external.sites["d"]
    assert (small.aucs, small.pairs) == ({}, []) and "Fewer than 3" in small.withheld
    assert found.volume_direction is None
    assert [task.kind for task in transport.tasks("a")].count("compare_models") == 1


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Positive tumours tend to be smaller. Each site has a spacing of its own."""
    folder, rng = tmp_path_factory.mktemp("scans"), np.random.default_rng(0)
    table = cohort(0, (20, 20, 20), features=3)
    for row in table.itertuples():
        roi, step = np.zeros((8, 16, 16), np.uint8), 1 + "abc".index(row.site) / 4
        roi[2:5, 2:8, 2 : 8 + rng.integers(5) - 2 * row.y] = 1
        for name, array in (("image", rng.normal(0, 20, roi.shape)), ("mask", roi)):
            image, path = sitk.GetImageFromArray(array), folder / f"{row.patient_id}-{name}.nii"
            image.SetSpacing((step, step, 2))
            sitk.WriteImage(image, path)
            table.loc[row.Index, name] = str(path)
        table.loc[row.Index, "mm3"] = roi.sum() * step**2 * 2
    return table


def scan_plan(**more):
    return plan_for({"inputs": {"radiomics": NO_SHAPE}}, train="ab", validate="c", **more)


@pytest.mark.parametrize("validation", ["leave_one_site_out", "none"])
def test_the_training_sites_give_the_volume_its_direction(scans, validation):
    found = run(scan_plan(validation=validation), scans).results.comparators["y"]
    assert found.volume_direction == "smaller"
    sites = {**(found.cv.sites if found.cv else {}), **found.external.sites}
    assert len(sites) == (1 if validation == "none" else 3)
    for name, site in sites.items():
        own = scans[scans["site"] == name]
        assert site.aucs[VOLUME].value == pytest.approx(roc_auc_score(own["y"], -own["mm3"]))


def test_a_missing_volume_excludes_nobody(scans, monkeypatch, tmp_path):
    def read(files):
        if files.image.name.startswith("a-0000"):
            raise CaseError("out_of_memory", "No room.")
        return np.ones(1)

    monkeypatch.setenv("FEDMARKER_CACHE", str(tmp_path))
    monkeypatch.setattr(Volume, "load", lambda *_: Extraction(read=read, compute=np.array))
    results = run(scan_plan(), scans).results
    cv = results.comparators["y"].cv
    assert results.sites["a"].included == 20
    assert VOLUME not in cv.aucs and "volume" in cv.withheld
    assert VOLUME in cv.sites["b"].aucs


def test_the_volume_is_read_only_where_it_is_wanted_and_not_there_yet():
    def read_apart(written):
        return any(isinstance(p.extractor, Volume) for p in Plan.model_validate(written).parts("c"))

    private = {"privacy": {"epsilon": 3}}
    assert read_apart(network_plan())
    assert read_apart(network_plan(model=private, evaluation={"volume": True}))
    assert not read_apart(network_plan(model=private))
    assert not read_apart(network_plan(evaluation={"volume": False}))
    assert not read_apart(plan_for({"inputs": {"radiomics": "original"}}))
    assert not read_apart(plan_for())


@pytest.mark.slow
def test_no_volume_leaves_the_training_sites_of_a_private_plan(scans):
    plan = network_plan({"rounds": 1}, model={"privacy": {"epsilon": 3}})
    study, transport = run_recorded(plan | {"evaluation": {"volume": True}}, scans)
    found = study.results.comparators["y"]
    assert found.volume_direction == "larger" and VOLUME in found.external.aucs
    assert "compare_models" not in [task.kind for task in transport.tasks("a")]


@pytest.mark.slow
@pytest.mark.parametrize(("radiomics", "auc"), [(NO_SHAPE, 0.8193), ("original", 0.8200)])
def test_volume_alone_on_lidc(data, radiomics, auc):
    """On the scan's own grid, and as a shape feature at 1 mm."""
    table = pd.read_csv(data / "lidc/patients.csv").assign(y=lambda own: own["malignant"])
    for column in ("image", "mask"):
        table[column] = [str(data / "lidc" / path) for path in table[column]]
    model = {"inputs": {"radiomics": radiomics}}
    found = run(plan_for(model, train=["philips"], validate=["siemens"]), table).results
    assert found.comparators["y"].external.aucs[VOLUME].value == pytest.approx(auc, abs=1e-4)
