from collections import Counter

import numpy as np
import pytest
import yaml

from fedmarker.study.plan import Plan
from fedmarker_simulation.recipes.lung_egfr_pdl1.cohort import assays_by_site
from fedmarker_simulation.recipes.lung_egfr_pdl1.reports import write_report
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp
from fedmarker_simulation.recipes.recipe import Recipe
from tests.recipes.support import run_tiny

TASKS = ["egfr", "egfr_subtype", "pdl1", "pdl1_high", "status"]


def plan_of(scale, set_up=SetUp.federated):
    study = Recipe(RecipeName.lung_egfr_pdl1, scale, set_up).study()
    return Plan.model_validate(yaml.safe_load(study))


@pytest.mark.parametrize("set_up", SetUp)
def test_the_tiny_run_yields_the_papers_tables_and_figures(tmp_path, set_up):
    results, names = run_tiny("lung-egfr-pdl1", set_up, tmp_path)
    for model in ("DL", "RA", "JO"):
        tasks = results.models[model].by_outcome()
        assert list(tasks) == TASKS
        assert all(task.cv.auc is not None for task in tasks.values())
        assert all(bool(task.external) == (set_up is SetUp.federated) for task in tasks.values())
    assert "findings score of pleural_traction" in results.models["JO"].features
    for task in TASKS:
        for kind in ("auc", "classification", "confusion", "scores"):
            assert f"{kind}-{task.replace('_', '-')}." in names
    for name in ("patient-flow", "baseline", "roc-egfr.", "roc-pdl1-high", "roc-jo-status"):
        assert name in names
    assert "training-dl." in names
    assert "training-dl-for" not in names  # one network, so one curve


@pytest.mark.parametrize("set_up", SetUp)
def test_the_full_scale_has_the_papers_patients_and_settings(set_up):
    plan, sites = plan_of(Scale.full, set_up), assays_by_site(Scale.full, set_up)
    assert tuple(sites) == plan.sites.all
    assert plan.validation.holdout == 0.2
    for model in plan.networks().values():
        assert (model.network.preset, model.crop.size, model.crop.whole_scan) == ("paper", 36, True)
        assert model.network.pretrained
    patients = [each for own in sites.values() for each in own]
    assert len(patients) == 3816
    egfr = {"wild type": 1436, "19Del": 919, "L858R": 1090, "other": 184}
    assert Counter(p.egfr for p in patients if p.egfr) == egfr
    assert Counter(p.pdl1 for p in patients if p.pdl1) == {"negative": 562, "low": 43, "high": 268}
    both = np.array([(p.egfr != "wild type", p.pdl1 != "negative") for p in patients if all(p)])
    assert (len(both), *both.sum(axis=0)) == (818, 635, 279)


@pytest.mark.parametrize("finding", ["pleural_traction", "enlarged_nodes"])
def test_the_studys_terms_find_four_of_five_wordings_and_no_absent_finding(finding):
    [report] = plan_of(Scale.full).reports()
    rng, column = np.random.default_rng(0), 2 * (finding == "enlarged_nodes")
    present, absent = (
        report.counts([write_report(rng, {finding: has}) for _ in range(300)])[:, column]
        for has in (True, False)
    )
    assert present.mean() == pytest.approx(0.8, abs=0.07)
    assert not absent.any()
