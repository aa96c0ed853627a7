"""Whether a task lies within the approved plan."""

from collections import Counter
from collections.abc import Sequence

from fedmarker.errors import LocalError
from fedmarker.evaluation.performance import Evaluate
from fedmarker.evaluation.site_effects.release import BatchMoments, MeasureShift, is_measurable
from fedmarker.federation.task import Task
from fedmarker.methods.adaptation import ReleaseEffects
from fedmarker.methods.view import Feed, FittingSum, FittingTask, Layout, Split, View
from fedmarker.networks.tasks import NetworkSum
from fedmarker.privacy.blocks import CountBlocks
from fedmarker.study.allowance import allowance
from fedmarker.study.columns import match_inputs
from fedmarker.study.model import Model
from fedmarker.study.plan import Plan
from fedmarker.study.search import InnerAuc
from fedmarker.study.training import Start, TrainInside
from fedmarker.tables.rows import name_key


def _has_crops(view: View) -> bool:
    return bool(view.layout.source and view.layout.source.crop)


class Admission:
    def __init__(self, plan: Plan, site: str, columns: Sequence[str]) -> None:
        self._plan = plan
        self._allowed = allowance(plan, site)
        self._outers = plan.splits()
        self._evaluated = self._outers[1:] if site in plan.sites.train else [Split()]
        self._splits = {name: set(self._outers) for name in plan.models}
        for name in plan.nested():
            self._splits[name].update(plan.inner_splits(self._outers))
        self._nested = {(o, o.joined(part)) for o in self._outers for part in plan.inner_parts(o)}
        self._classes = {outcome.key: len(outcome.class_names) for outcome in plan.outcomes}
        self._columns = columns
        self._admitted: set[tuple[str, str]] = set()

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
            case FittingSum(view=view) | FittingTask(view=view) | NetworkSum(view=view):
                return self._view_fits(view) and view.split in self._splits[view.model]
            case InnerAuc(view=view, outers=outers):
                nested = all((outer, view.split) in self._nested for outer in outers)
                return nested and self._view_fits(view)
            case ReleaseEffects(view=view):
                return self._view_fits(view) and view.split == Split()
            case BatchMoments(view=view) | MeasureShift(view=view):
                return is_measurable(self._plan, view) and self._view_fits(view)
            case Evaluate(views=views, shares=shares):
                whole = [view.split for view in views] == self._evaluated
                whole &= list(map(len, shares)) == [view.classes for view in views]
                one_model = len({(view.model, view.outcome) for view in views}) == 1
                if saved := self._plan.saved().get(task.model):
                    return whole and saved.is_itself(views[0], shares[0], self._plan.outcomes)
                return whole and one_model and all(map(self._view_fits, views))
            case CountBlocks(outcome=outcome, without=without):
                return outcome in self._classes and without in self._plan.left_out(self._outers)
            case TrainInside(start=Start(layouts=layouts)):
                every = layouts.keys() == self._plan.models.keys()
                return every and all(self._layout_fits(n, x) for n in layouts for x in layouts[n])
        return True

    def _view_fits(self, view: View) -> bool:
        known = self._classes.get(view.outcome) == view.classes
        if not known or self._plan.outcome(view.outcome) not in self._plan.outcomes_of(view.model):
            return False
        sources = {(feed.whole.model, feed.whole.outcome) for feed in view.feeds}
        once = len(sources) == len(view.feeds)
        feeds = once and all(self._feed_fits(view, feed) for feed in view.feeds)
        return feeds and self._layout_fits(view.model, view.layout)

    def _feed_fits(self, view: View, feed: Feed) -> bool:
        """It is a joint network's own table, or a model whose scores the plan gives this one."""
        whole = feed.whole
        if _has_crops(view):
            named = whole.model == view.model and not feed.parts and not _has_crops(whole)
        else:
            named = whole.model in self._plan.models[view.model].scores()
        nested = all(
            part.model == whole.model and (view.split, part.split) in self._nested
            for part in feed.parts
        )
        views = (whole, *feed.parts)
        return named and nested and whole.split == view.split and all(map(self._view_fits, views))

    def _layout_fits(self, name: str, layout: Layout) -> bool:
        key = (name, layout.content_key)
        if key not in self._admitted and any(
            self._is_layout_of(variant, layout) for variant in self._plan.models[name].variants()
        ):
            self._admitted.add(key)
        return key in self._admitted

    def _is_layout_of(self, model: Model, layout: Layout) -> bool:
        patterns = (*model.input_columns(), *model.covariates())
        allowed = set(map(name_key, match_inputs(self._plan, patterns, self._columns)))
        same = (layout.source, layout.batch, layout.report) == (
            model.source,
            model.batch(),
            model.report,
        )
        return same and set(map(name_key, layout.table_columns())) <= allowed
