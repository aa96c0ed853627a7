"""ICC against its published table and a pooled analysis of variance, and the filter in a study."""

import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk  # noqa: N813
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation

from fedmarker.errors import FedmarkerError
from fedmarker.features.cohort import extract_cohort
from fedmarker.features.perturbed import AMOUNTS, Perturbed
from fedmarker.features.radiomic import Radiomics
from fedmarker.federation.lockstep import Federation, drive
from fedmarker.imaging.case import CaseFiles
from fedmarker.methods.icc import agreement, sums_of_squares
from fedmarker.methods.majority import has_zero_mad
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Frame, Layout, View
from fedmarker.study.plan import Plan
from tests.support import plan_for, run, run_recorded

pytestmark = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")

ORIGINAL = Radiomics(set="original")


def pooled_icc(ratings, sites):
    """From the residuals of nested linear models, with the site as a block."""
    patients, raters = np.indices(ratings.shape).reshape(2, -1)
    y = (ratings.ravel() - ratings.mean()) / ratings.std()
    long = pd.DataFrame({"y": y, "p": patients, "r": raters, "s": np.asarray(sites)[patients]})
    long["sr"] = long["s"] + long["r"].astype(str)
    full, no_patient, no_rater = (
        smf.ols(f"y ~ {terms}", long).fit() for terms in ("C(p) + C(sr)", "C(sr)", "C(p)")
    )
    between, bias = (
        (less.ssr - full.ssr) / (less.df_resid - full.df_resid) for less in (no_patient, no_rater)
    )
    error, (n, k) = full.mse_resid, ratings.shape
    return (between - error) / (
        between + (k - 1) * error + k * (bias - error) * len(set(sites)) / n
    )


def test_icc_equals_the_shrout_fleiss_table(data):
    table = pd.read_csv(data / "statistics/shrout_fleiss_1979.csv").to_numpy(float)
    expected = json.loads((data / "statistics/expected.json").read_text())
    (icc,) = agreement(*sums_of_squares(table[:, :, None], np.array(["a"] * 6)), raters=4)
    assert icc == pytest.approx(pooled_icc(table, ["a"] * 6), abs=1e-9)
    assert icc == pytest.approx(expected["shrout_fleiss_1979"]["ICC(2,1)"], abs=0.005)  # as printed


@given(st.integers(0, 99), st.integers(2, 5), st.sampled_from([1e-6, 1, 1e13]))
def test_summed_icc_equals_a_pooled_analysis_of_variance(seed, raters, unit):
    rng = np.random.default_rng(seed)
    sites = np.repeat(list("abc"), sizes := rng.integers(2, 9, 3))
    effects = np.repeat(rng.normal(0, 5, 3), sizes) + rng.normal(size=len(sites))
    ratings = unit * (effects[:, None] + rng.normal(size=(len(sites), raters)) + np.arange(raters))
    parts = [sums_of_squares(ratings[sites == s, :, None], sites[sites == s]) for s in "abc"]
    (icc,) = agreement(*map(sum, zip(*parts, strict=True)), raters)
    assert icc == pytest.approx(pooled_icc(ratings, sites), abs=1e-9)


@given(st.integers(0, 99), st.integers(4, 15))
def test_zero_mad_equals_scipys(seed, patients):
    rng = np.random.default_rng(seed)
    values = rng.choice([0.0, -0.0, 1e13, 0.1, 0.1 + 1e-16], (patients, 200))
    frames = [Frame.unlabelled(rows, np.full(len(rows), "a")) for rows in np.array_split(values, 3)]
    view = View(model="m", outcome="y", layout=Layout())
    fit = Fit(Federation(("a",)), view, (), np.empty(0), np.array([patients]), (), 1)

    def answer(calls):
        return [(sum(call.task.over(frame)[0] for frame in frames),) for call in calls]

    assert (drive(has_zero_mad(fit), answer) == (median_abs_deviation(values) == 0)).all()


@pytest.fixture(scope="module")
def nodules(data):
    table = pd.read_csv(data / "lidc/patients.csv").query("diameter_mm < 14")
    table = table.groupby(["site", "malignant"]).head(7).query("site in ('ge', 'siemens')")
    files = {
        kind: [str(data / "lidc" / path) for path in table[kind]] for kind in ("image", "mask")
    }
    return table.assign(**files, y=table["malignant"]).reset_index(drop=True)


def robust_plan(robustness=True, **more):
    model = {"inputs": {"radiomics": "original"}, "robustness": robustness}
    return plan_for(model, train=["ge", "siemens"], validation={"folds": 2}, **more)


def test_a_study_keeps_the_features_whose_pooled_icc_is_high(nodules, tmp_path):
    results = run(robust_plan(min_cell=1), nodules).results.models["m"]
    perturbed = Perturbed(of=ORIGINAL, perturbations=tuple(AMOUNTS))
    cases = [CaseFiles(*map(type(tmp_path), row)) for row in nodules[["image", "mask"]].to_numpy()]
    rows = extract_cohort(cases, perturbed, cache=tmp_path, description="")
    names = ORIGINAL.names()
    for kind in AMOUNTS:
        ratings = np.reshape(rows, (len(cases), -1, len(names)))[:, perturbed.raters(kind)]
        rated = np.isfinite(ratings).all(axis=(1, 2))
        for index in range(0, len(names), 15):
            expected = pooled_icc(ratings[rated, :, index], nodules["site"][rated])
            assert results.icc[kind][names[index]] == pytest.approx(expected, abs=1e-9)
    robust = [name for name in names if all(icc[name] > 0.75 for icc in results.icc.values())]
    assert results.features == robust
    assert 0 < len(robust) < len(names)


def test_held_out_patients_do_not_shape_a_folds_filter(nodules):
    table = nodules.assign(fold=np.arange(len(nodules)) % 2 + 1)
    swapped = table.copy()
    held = table.index[table["fold"] == 1]
    swapped.loc[held, ["image", "mask"]] = table.loc[
        [held[0]] * len(held), ["image", "mask"]
    ].values
    plan = robust_plan({"perturbations": ["roi"]}) | {"validation": {"folds": 2, "column": "fold"}}
    plan["models"]["m"]["harmonize"] = "none"
    kept = []
    for patients in (table, swapped):
        (evaluate,) = (
            t for t in run_recorded(plan, patients)[1].tasks("ge") if t.kind == "evaluate"
        )
        kept.append(
            [[s.columns.tolist() for s in v.steps if s.kind == "keep"] for v in evaluate.views]
        )
    assert kept[0][0] == kept[1][0]
    assert kept[0][1] != kept[1][1]


def test_retest_icc_comes_from_the_patients_with_a_repeat_scan(nodules, tmp_path):
    table, rng = nodules.assign(image_retest="", mask_retest=""), np.random.default_rng(0)
    repeated = table.index[table["site"] == "ge"]
    for row in repeated:
        scan = sitk.ReadImage(table["image"][row])
        again = sitk.GetImageFromArray(sitk.GetArrayFromImage(scan) + rng.normal(0, 60))
        again.CopyInformation(scan)
        sitk.WriteImage(again, path := tmp_path / f"{row}.nii")
        table.loc[row, ["image_retest", "mask_retest"]] = str(path), table["mask"][row]
    icc = run(robust_plan({"perturbations": []}), table).results.models["m"].icc["retest"]
    means = [
        [
            row[ORIGINAL.names().index("original_firstorder_Mean")]
            for row in extract_cohort(
                [CaseFiles(*map(type(tmp_path), table.loc[r, [column, "mask"]])) for r in repeated],
                ORIGINAL,
                cache=tmp_path,
                description="",
            )
        ]
        for column in ("image", "image_retest")
    ]
    expected = pooled_icc(np.transpose(means), ["ge"] * len(repeated))
    assert icc["original_firstorder_Mean"] == pytest.approx(expected, abs=1e-9)
    assert icc["original_shape_VoxelVolume"] == pytest.approx(1)

    table.loc[repeated[2:], "image_retest"] = ""
    assert not run(robust_plan({"perturbations": []}), table).results.models["m"].icc
    with pytest.raises(FedmarkerError, match="too few training patients"):
        run(robust_plan({"perturbations": [], "retest": "filter"}), table)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({}, "for image features"),
        ({"inputs": {"ultrasound": ["dea"]}}, "perturbations are for CT"),
        (
            {"inputs": {"radiomics": "original"}, "privacy": {"epsilon": 1}},
            "cannot be made private",
        ),
    ],
)
def test_robustness_is_refused_where_it_cannot_apply(model, message):
    with pytest.raises(ValueError, match=message):
        Plan.model_validate(plan_for({"robustness": True, **model}))
