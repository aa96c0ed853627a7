"""One model's fits for one outcome, from their start to the finished predictor."""

from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.performance import Evaluate, Performance
from fedmarker.federation.lockstep import Federation, together
from fedmarker.federation.wire import Message
from fedmarker.methods.adaptation import gather_effects
from fedmarker.methods.classifier import apply_methods
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Layout, Split, View
from fedmarker.study.model_file import Predictor
from fedmarker.study.plan import Plan
from fedmarker.study.results import Findings, TrainingCurve
from fedmarker.study.search import choose, fit_winner
from fedmarker.study.search_model import SearchModel

Blocks = dict[tuple[str, Split], NDArray[np.int64]]
"""Patients by fold and class, for each outcome and for the sites or patient left out."""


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

    def begin(self, variant: int, split: Split) -> Fit:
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
            begun = begun or [self.begin(0, split) for split in self.splits]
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
        final, *held = await together(fitting)
        federation, names = final.federation, self.plan.outcome(self.outcome).class_names
        cv = await federation.each(Evaluate(views=tuple(fit.view for fit in held))) if held else {}
        view = final.view.model_copy(update={"balance": None})
        shares = (final.class_counts / final.class_counts.sum()).tolist()
        predictor = Predictor(
            view=final.standalone(await gather_effects(federation, view)),
            features=tuple(column.name for column in final.columns),
            dropped=final.dropped,
            threshold=shares[1] if len(names) == 2 else None,
            classes=dict(zip(names, shares, strict=True)) if len(names) > 2 else {},
        )
        found = final.found(**findings).findings
        return Trained(predictor=predictor, cv=cv, curve=final.curve, findings=found)
