import pytest

from fedmarker.options import read_options
from fedmarker.study.plan import Plan
from fedmarker_simulation.recipes.bladder_pdl1.cohort import hospitals
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp
from fedmarker_simulation.recipes.recipe import Recipe
from tests.recipes.support import run_tiny


@pytest.mark.parametrize("set_up", SetUp)
def test_the_tiny_run_yields_the_papers_tables_and_figures(tmp_path, set_up):
    results, names = run_tiny("bladder-pdl1", set_up, tmp_path)
    assert list(results.models) == ["deep", "radiomics", "clinical", "nomogram"]
    tables = "baseline-cohorts", "odds-ratios-clinical", "search-radiomics", "auc", "delong"
    figures = "roc", "scores", "nomogram-nomogram", "calibration", "decision-curves"
    assert [name for name in tables + figures if name not in names] == []


@pytest.mark.parametrize("set_up", SetUp)
def test_the_full_scale_has_the_papers_patients_and_settings(tmp_path, set_up):
    path = tmp_path / "study.yaml"
    path.write_bytes(Recipe(RecipeName.bladder_pdl1, Scale.full, set_up).study())
    plan = read_options(path, Plan)
    deep = plan.networks()["deep"]
    assert (deep.crop.size, len(deep.phases), bool(deep.network.pretrained)) == (224, 3, True)
    assert len(plan.models["radiomics"].search.classifier) == 11
    *training, validating = hospitals(Scale.full, set_up)
    assert [site.name for site in training] == list(plan.sites.train)
    assert (sum(site.patients for site in training), validating.patients) == (127, 63)
