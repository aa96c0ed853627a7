"""Whether a task lies within the approved plan."""

from collections import Counter
from collections.abc import Sequence

from fedmarker.errors import LocalError
from fedmarker.evaluation.performance import Evaluate
from fedmarker.federation.task import Task
from fedmarker.methods.adaptation import ReleaseEffects
from fedmarker.methods.view import FittingSum, Layout, Split, View
from fedmarker.networks.tasks import NetworkSum
from fedmarker.privacy.blocks import CountBlocks
from fedmarker.study.allowance import allowance
from fedmarker.study.columns import match_inputs
from fedmarker.study.plan import Plan
from fedmarker.study.training import Start, TrainInside
from fedmarker.tables.rows import name_key


class Admission:
    def __init__(self, plan: Plan, site: str, columns: Sequence[str]) -> None:
        self._plan = plan
        self._allowed = allowance(plan, site)
        self._validation = plan.validation.splits(plan.sites.train)
        self._evaluated = self._validation if site in plan.sites.train else [Split()]
        self._outcomes = {outcome.key for outcome in plan.outcomes}
        self._columns = {
            name: set(match_inputs(plan, (*model.input_columns(), *model.covariates()), columns))
            for name, model in plan.models.items()
        }

    def admit(self, tasks: Sequence[Task], spent: Counter[str]) -> Counter[str]:
        """Returns the run's count of tasks with these added."""
        spent = spent.copy()
        for task in tasks:
            most = self._allowed[task.model, type(task)]
            if not most or not self._fits(task):
                raise LocalError("outside_plan", f"The plan does not cover this {task.kind} task.")
            key = f"{task.model}/{task.kind}"
            spent[key] += 1
            if spent[key] > most:
                raise LocalError("allowance_spent", f"The plan allows {most} {task.kind} tasks.")
        return spent

    def _fits(self, task: Task) -> bool:
        match task:
            case FittingSum(view=view) | NetworkSum(view=view):
                return self._view_fits(view) and view.split in (Split(), *self._validation)
            case ReleaseEffects(view=view):
                return self._view_fits(view) and view.split == Split()
            case Evaluate(views=views):
                whole = [view.split for view in views] == self._evaluated
                one_model = len({(view.model, view.outcome) for view in views}) == 1
                return whole and one_model and all(map(self._view_fits, views))
            case CountBlocks(outcome=outcome, without=site):
                known = Split(site=site) in (Split(), *self._validation)
                return known and outcome in self._outcomes
            case TrainInside(start=Start(layouts=layouts)):
                every = layouts.keys() == self._plan.models.keys()
                return every and all(self._layout_fits(*item) for item in layouts.items())
        return True

    def _view_fits(self, view: View) -> bool:
        return view.outcome in self._outcomes and self._layout_fits(view.model, view.layout)

    def _layout_fits(self, name: str, layout: Layout) -> bool:
        model, allowed = self._plan.models[name], self._columns[name]
        respelled = set(layout.table_columns()) - allowed
        return (
            layout.source == model.source
            and layout.batch == model.batch()
            and (not respelled or set(map(name_key, respelled)) <= set(map(name_key, allowed)))
        )
