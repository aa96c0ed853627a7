from collections import Counter

import numpy as np
import pytest
from scipy import stats

from fedmarker.errors import LocalError
from fedmarker.evaluation.site_effects.release import BatchMoments, MeasureShift
from fedmarker.methods.adaptation import split_at_combat
from fedmarker.methods.view import Frame, Split
from fedmarker.study.plan import Plan
from fedmarker_client.admission import Admission
from tests.support import cohort, plan_for, run, run_recorded


def harmonized(combat="combat", **more):
    model = {"harmonize": combat, "classifier": {"logistic": {"C": 1.0}}}
    more = {"evaluation": {"site_effects": True}} | more
    return plan_for(model, **{"train": "ab", "validate": "c", "validation": "none"} | more)


@pytest.mark.parametrize(("train", "scanners"), [("ab", False), ("ab", True), ("a", False)])
def test_equals_anova_on_the_pooled_rows(train, scanners):
    table = cohort(0, features=12).assign(scanner=lambda t: np.where(t.index % 3, "p", "q"))
    table = table[table["site"].isin([*train, "c"])]
    combat = {"combat": {"batch": "scanner"}} if scanners else "combat"
    study = run(harmonized(combat, train=train), table)
    effects = study.results.site_effects["m"]
    step = split_at_combat(study.models["m"].predictors[0].view)[1]
    batches = (table["site"] + "/" + table["scanner"] if scanners else table["site"]).to_numpy(str)
    before = table.filter(regex="^x").to_numpy()
    after = step.apply(Frame.unlabelled(before, batches))
    assert (effects.n, effects.batches, effects.features) == (len(table), len(set(batches)), 12)
    for found, values in ((effects.before, before), (effects.after, after)):
        means = np.array([values[batches == batch].mean(axis=0) for batch in batches])
        eta = means.var(axis=0) / values.var(axis=0)
        anova = stats.f_oneway(*(values[batches == batch] for batch in set(batches)))
        shift = abs((means - step.intercept) / step.sd).mean(axis=1)
        assert found.percentiles == pytest.approx(np.percentile(eta, range(101)), abs=1e-6)
        assert found.mean == pytest.approx(eta.mean(), abs=1e-6)
        assert found.significant == (anova.pvalue < 0.05).mean()
        by_site = table.assign(shift=shift).groupby("site")["shift"].mean()
        assert found.shifts == pytest.approx(by_site.to_dict(), abs=1e-6)
    assert effects.after.mean < effects.before.mean / 3


def test_a_validation_site_releases_no_sums_unless_the_plan_asks():
    study, transport = run_recorded(harmonized(evaluation={}), cohort(0))
    assert set(study.results.site_effects["m"].before.shifts) == {"a", "b"}
    assert not any(isinstance(task, MeasureShift) for task in transport.tasks("c"))


def test_coded_columns_and_tiny_sites_are_left_out():
    table = cohort(0, sizes=(40, 40, 30, 2), features=4).assign(x0=lambda t: t.index % 3 // 2)
    combat = {"combat": {"covariates": ["age"]}}
    table["age"] = np.random.default_rng(0).normal(60, 9, len(table))
    effects = run(harmonized(combat, validate="cd"), table).results.site_effects["m"]
    assert (effects.features, effects.n, effects.lacks) == (3, 110, ["d"])


def test_a_site_answers_only_for_the_final_fit_of_a_model_that_is_not_private():
    table = cohort(0, features=3)
    plan = harmonized(evaluation={"baseline": []})
    study, transport = run_recorded(plan, table)
    assert study.results.baseline is None
    view = next(task.view for task in transport.tasks("a") if isinstance(task, BatchMoments))

    def admit(plan, view):
        admission = Admission(Plan.model_validate(plan), "a", list(table))
        return admission.admit([MeasureShift(view=view), BatchMoments(view=view)], Counter())

    assert admit(plan, view)
    private = plan["models"]["m"] | {"privacy": {"epsilon": 8, "delta": 1e-5}}
    refused = [
        (plan | {"evaluation": {"site_effects": False}}, view),
        (plan | {"validation": {"folds": 5}}, view.model_copy(update={"split": Split(fold=0)})),
        (plan | {"models": {"m": private, "other": plan["models"]["m"]}}, view),
    ]
    for other, own in refused:
        with pytest.raises(LocalError, match="does not cover"):
            admit(other, own)
