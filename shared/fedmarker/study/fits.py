"""One model's fits for one outcome, from their start to the finished predictor."""

from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.performance import Evaluate, Performance
from fedmarker.federation.lockstep import Federation, together
from fedmarker.federation.wire import Message
from fedmarker.methods.adaptation import gather_effects
from fedmarker.methods.classifier import apply_methods
from fedmarker.methods.feeding import LogOdds, Spread
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Column, Feed, Layout, Split, View
from fedmarker.study.model_file import Predictor
from fedmarker.study.plan import Plan
from fedmarker.study.results import Findings, TrainingCurve
from fedmarker.study.search import choose, fit_winner
from fedmarker.study.search_model import SearchModel
from fedmarker.study.stacking import branch_columns, score_columns

Blocks = dict[tuple[str, Split], NDArray[np.int64]]
"""Patients by fold and class, for each outcome and for the sites or patient left out."""
Finished = dict[tuple[str, str], dict[Split, Fit]]
"""By model and outcome."""


class Trained(Message):
    predictor: Predictor
    cv: dict[str, Performance]
    curve: TrainingCurve | None
    findings: Findings = Findings()


@dataclass(frozen=True)
class Fits:
    plan: Plan
    name: str
    outcome: str
    layouts: tuple[Layout, ...]
    splits: list[Split]
    """The final model's, then the validation's."""
    blocks: Blocks
    finished: Finished
    """Has the models whose scores this one takes, and gets this one."""

    def all_splits(self) -> list[Split]:
        inner = self.plan.inner_splits(self.splits) if self.name in self.plan.stacked() else []
        return list(dict.fromkeys([*self.splits, *inner]))

    def begin(self, variant: int, split: Split) -> Fit:
        """A table model's fit, or that of a joint network's table."""
        fit = self.unfed(variant, split)
        for key, names in reversed(score_columns(self.plan, self.name, self.outcome).items()):
            fits = {at: fit.then(LogOdds()) for at, fit in self.finished[key].items()}
            parts = [fits[split.joined(part)].view for part in self.plan.inner_parts(split)]
            fit = _fed(fit, fits[split], names, parts)
        return fit

    async def joint_table(self, split: Split) -> tuple[tuple[str, ...], Fit] | None:
        """A joint network's table, fitted for this outcome, with its columns' names."""
        if not (methods := self.plan.networks()[self.name].table_methods()):
            return None
        table = await _with_effects(await apply_methods(self.begin(1, split), methods))
        branches = branch_columns(self.plan, self.name, self.layouts[1])
        names = tuple(name for branch in branches for name in branch)
        place_of = {name: place for place, name in enumerate(names)}
        places = np.array([place_of[column.name] for column in table.columns], np.int32)
        return names, table.then(Spread(places=places, width=len(names)))

    def network_fit(self, split: Split, table: tuple[tuple[str, ...], Fit] | None) -> Fit:
        fit = self.unfed(0, split)
        if not table:
            return fit
        names, prepared = table
        found = {key: getattr(prepared, key) for key in ("columns", "dropped", "findings")}
        return replace(_fed(fit, prepared, names, []), **found)

    def unfed(self, variant: int, split: Split) -> Fit:
        plan, layout = self.plan, self.layouts[variant]
        counts = self.blocks[self.outcome, split.with_all_folds()]
        folds = [fold for fold in range(len(counts)) if fold not in (split.fold, split.second_fold)]
        view = View(
            model=self.name,
            outcome=self.outcome,
            layout=layout,
            split=split,
            classes=counts.shape[1],
        )
        return Fit(
            federation=Federation(plan.sites.train),
            view=view,
            columns=layout.columns(),
            blocks=counts,
            class_counts=counts[folds].sum(axis=0),
            inner_folds=tuple(folds),
            min_cell=plan.min_cell,
            dropped={
                name: f"no text value that {plan.min_cell} patients of a site share"
                for name, levels in layout.inputs.categories.items()
                if not levels
            },
        )

    async def complete(self, begun: Sequence[Fit] = ()) -> Trained:
        """`begun` has a network's fits, once it is trained."""
        model = self.plan.models[self.name]
        if not isinstance(model, SearchModel):
            begun = begun or [self.begin(0, split) for split in self.all_splits()]
            return await self._finish([apply_methods(fit, model.methods()) for fit in begun], {})
        winners, results = await choose(self.plan, model, self.splits, self.begin)
        final = fit_winner(model, results, lambda inputs: self.begin(inputs, Split()))
        held = [
            apply_methods(self.begin(won.inputs, split), model.model_of(won.inputs, won).methods())
            for won, split in zip(winners, self.splits[1:], strict=True)
        ]
        return await self._finish([final, *held], {"search": results})

    async def _finish(
        self, fitting: Sequence[Coroutine[Any, Any, Fit]], findings: dict[str, Any]
    ) -> Trained:
        final, *others = await together(fitting)
        cv = {}
        if held := others[: len(self.splits) - 1]:
            views, shares = zip(*((fit.view, fit.shares) for fit in held), strict=True)
            cv = await final.federation.each(Evaluate(views=views, shares=shares))
        final = await _with_effects(final)
        if self.name in self.plan.stacked():
            self.finished[self.name, self.outcome] = {f.view.split: f for f in (final, *others)}
        names = self.plan.outcome(self.outcome).class_names
        predictor = Predictor(
            view=final.standalone(),
            features=tuple(column.name for column in final.columns),
            dropped=final.dropped,
            threshold=final.shares[1] if len(names) == 2 else None,
            classes=dict(zip(names, final.shares, strict=True)) if len(names) > 2 else {},
        )
        found = final.found(**findings).findings
        return Trained(predictor=predictor, cv=cv, curve=final.curve, findings=found)


async def _with_effects(fit: Fit) -> Fit:
    """The final model knows its training batches' ComBat parameters."""
    if fit.view.split != Split():
        return fit
    return replace(fit, view=await gather_effects(fit.federation, fit.view))


def _fed(fit: Fit, source: Fit, names: tuple[str, ...], parts: Sequence[View]) -> Fit:
    feed = Feed(names=names, whole=source.view, parts=tuple(parts))
    return replace(
        fit,
        view=fit.view.model_copy(update={"feeds": (feed, *fit.view.feeds)}),
        columns=(*(Column(name, "number") for name in names), *fit.columns),
        deposits=fit.deposits | source.deposits,
    )
