import numpy as np
import pytest
import yaml

from fedmarker.study.plan import Plan
from fedmarker_simulation.recipes.lung_response.cohort import hospitals, labels
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp
from fedmarker_simulation.recipes.recipe import Recipe
from tests.recipes.support import run_tiny

NAME = RecipeName.lung_response


def plan_of(scale, set_up):
    return Plan.model_validate(yaml.safe_load(Recipe(NAME, scale, set_up).study()))


@pytest.mark.parametrize("set_up", SetUp)
def test_the_tiny_demo_yields_the_papers_models_figures_and_tables(set_up, tmp_path):
    results, files = run_tiny(NAME, set_up, tmp_path)
    assert list(results.models) == ["search", "radiomics", "stand-in 2D"]
    for model in results.models.values():
        assert set(model.icc) == {"slice_spacing", "rotation", "roi", "retest"}
        assert (model.external is None) == (set_up is SetUp.paper)
    search = results.models["search"].search
    assert [each.resample for each in search.candidates] == ["smote"] * 8
    assert search.nested_auc == results.models["search"].cv.auc
    for figure in ("icc-radiomics", "icc-stand-in-2d", "search-auc-search", "search-rsd-search"):
        assert f"{figure}.png" in files
    for table in ("baseline-training", "classification", "search-search", "unused-radiomics"):
        assert f"{table}.csv" in files


@pytest.mark.parametrize("set_up", SetUp)
def test_the_full_scale_has_the_papers_sizes_and_settings(set_up):
    plan, rng = plan_of(Scale.full, set_up), np.random.default_rng(0)
    sites = {h.name: labels(rng, h) for h in hospitals(Scale.full, set_up)}
    assert set(sites) == set(plan.sites.all)
    training = np.concatenate([sites[name] for name in plan.sites.train])
    assert (len(training), *training.sum(axis=0)) == (157, 124, 31)
    model = plan.models["search"]
    assert (plan.validation.folds, model.search.size, model.robustness.icc) == (10, 1092, 0.75)
    widths = [len(each.source.names) for each in model.variants()]
    assert widths == [851, 1536, 2048, 2048, 512, 512, 2048]
    assert {name: plan.models[name].inputs for name in model.search.inputs} == model.search.inputs


@pytest.mark.parametrize("set_up", SetUp)
def test_the_reduced_scale_keeps_every_method_and_needs_no_weights(set_up):
    plan = plan_of(Scale.reduced, set_up)
    assert plan.models["search"].search.size == 3 * 13 * 12
    assert not any("pretrained" in part.extractor.describe() for part in plan.parts())
