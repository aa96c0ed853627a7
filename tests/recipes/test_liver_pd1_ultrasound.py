import numpy as np
import pytest
import yaml

from fedmarker.study.plan import Plan
from fedmarker_simulation.phantoms.ultrasound import Probe, Tissue, simulate_frame
from fedmarker_simulation.recipes.liver_pd1_ultrasound.cohort import hospitals
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp
from fedmarker_simulation.recipes.recipe import Recipe
from tests.recipes.support import run_tiny

NAME = RecipeName.liver_pd1_ultrasound
FEATURES = {"GM": 345, "DM": 345, "DSM": 690, "DSNM": 1035}


@pytest.mark.parametrize("set_up", SetUp)
def test_the_tiny_demo_yields_the_papers_models_figures_and_tables(set_up, tmp_path):
    results, files = run_tiny(NAME, set_up, tmp_path)
    assert list(results.models) == list(FEATURES)
    for model in results.models.values():
        assert len(model.search.fold_winners) == (26 if set_up is SetUp.paper else 5)
        assert 1 <= len(model.features) <= 2
        assert (model.external is None) == (set_up is SetUp.paper)
    for figure in ("roc", "precision-recall", "scores", "search-auc-dsnm"):
        assert f"{figure}.png" in files
    for table in ("auc", "classification", "score-tests", "features-dsnm"):
        assert f"{table}.csv" in files


@pytest.mark.parametrize("set_up", SetUp)
def test_the_full_scale_has_the_papers_sizes_and_settings(set_up):
    plan = Plan.model_validate(yaml.safe_load(Recipe(NAME, Scale.full, set_up).study()))
    sites = {h.name: (h.patients, h.positives) for h in hospitals(Scale.full, set_up)}
    assert sites == dict.fromkeys(plan.sites.all, (40, 14))
    assert plan.validation.leave_one_out == (set_up is SetUp.paper)
    for name, model in plan.models.items():
        assert len(model.model_of(0).source.names) == FEATURES[name]
        assert {10, 13, 33} <= {omp.features for (omp,) in model.search.select}
        assert [(svm.C, svm.gamma) for svm in model.search.classifier] == [(0.8, 1)]


def test_patchiness_spreads_the_echo_and_keeps_its_mean():
    def envelope(patchiness):
        lesion = Tissue(attenuation=0, diffuse=0, patchiness=patchiness)
        probe = Probe(samples=4096, lines=256, carrier_mhz=8)  # every fourth sample is a crest
        rng = np.random.default_rng(0)
        rf, mask = simulate_frame(lesion, rng, liver=Tissue(attenuation=0), probe=probe)
        return rf[::4][mask[::4]]

    assert envelope(0) == pytest.approx(100)
    patchy = envelope(0.4)
    assert patchy.mean() == pytest.approx(100, rel=0.1)
    assert np.log(patchy).std() == pytest.approx(0.4, rel=0.1)
