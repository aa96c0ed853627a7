import pytest

from fedmarker.options import read_options
from fedmarker.study.plan import Plan
from fedmarker_simulation.recipes.liver_pd1.cohort import hospitals
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp
from fedmarker_simulation.recipes.recipe import Recipe
from tests.recipes.support import run_tiny

STRATEGIES = {
    "restransnet": ("oversample", True),
    "oversampling": ("oversample", False),
    "reweighting": ("reweight", False),
}


@pytest.mark.parametrize("set_up", SetUp)
def test_the_tiny_run_yields_the_papers_tables_and_figures(tmp_path, set_up):
    results, names = run_tiny("liver-pd1", set_up, tmp_path)
    assert list(results.models) == [*STRATEGIES, "vit"]
    for name in ("baseline", "auc", "classification", "roc", "decision-curves"):
        assert name in names
    for survival in ("os", "rfs"):
        assert f"kaplan-meier-{survival}-restransnet" in names
        assert f"survival-tests-{survival}" in names


@pytest.mark.parametrize("set_up", SetUp)
def test_the_full_scale_has_the_papers_patients_and_settings(tmp_path, set_up):
    path = tmp_path / "study.yaml"
    path.write_bytes(Recipe(RecipeName.liver_pd1, Scale.full, set_up).study())
    models = read_options(path, Plan).networks()
    assert list(models) == [*STRATEGIES, "resnet50", "densenet121", "senet154", "vit"]
    assert {(m.crop.size, m.training.batch_size) for m in models.values()} == {(128, 128)}
    for name, strategy in STRATEGIES.items():
        training = models[name].training
        assert (training.imbalance, bool(training.gradient_penalty)) == strategy
    sites = hospitals(Scale.full, set_up)
    assert len(sites) == (1 if set_up is SetUp.paper else 4)
    assert (sum(s.patients for s in sites), sum(s.positives for s in sites)) == (93, 25)
