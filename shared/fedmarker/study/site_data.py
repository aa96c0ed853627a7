"""All that a site task can see: one site's patients under one approved plan."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fedmarker.federation.wire import Message, digest
from fedmarker.methods.view import Frame, Split, View
from fedmarker.study.patients import Patients
from fedmarker.study.plan import Plan
from fedmarker.study.site_store import SiteStore
from fedmarker.tables.labels import binary_labels

_CACHE_BYTES = 2 * 2**30


class SiteData:
    def __init__(
        self, plan: Plan, patients: Patients, store: SiteStore, charge: Callable[[str], float]
    ) -> None:
        self.plan = plan
        self.patients = patients
        self.store = store
        self.name = patients.site
        self.labels = {
            outcome.key: binary_labels(
                patients.table,
                outcome.column,
                positive=outcome.positive,
                negative=outcome.negative,
                at_least=outcome.at_least,
            )
            for outcome in plan.outcomes
        }
        self.labelled = np.any([labels >= 0 for labels in self.labels.values()], axis=0)
        self.trains = self.name in plan.sites.train
        self.folds = self._folds() if self.trains else np.zeros(len(patients.table), np.int64)
        self._frames: OrderedDict[str, Frame] = OrderedDict()
        self._charge = cache(charge)

    def spend(self, model_name: str) -> float:
        """A private model's noise multiplier, once the site's ledger holds this run's cost."""
        return self._charge(model_name)

    def held_out(self, split: Split) -> NDArray[np.bool_]:
        whole_site = not self.trains or split.site == self.name
        held: NDArray[np.bool_] = (self.folds == split.fold) | whole_site
        return held

    def frame(self, view: View) -> Frame:
        """Every patient after the view's steps, with the training patients marked."""
        if view.steps:
            return self._cached(view, lambda: self._after_last_step(view))
        inputs = self._cached(view.layout, lambda: self.patients.frame(view.layout))
        labels = self.labels[view.outcome]
        training = (labels >= 0) & ~self.held_out(view.split)
        return replace(inputs, labels=labels, folds=self.folds, training=training)

    def _after_last_step(self, view: View) -> Frame:
        before, step = self.frame(view.with_steps(*view.steps[:-1])), view.steps[-1]
        # Steps come from the coordinator. Clipping bounds a patient's part only if none mixes rows.
        # A network's private sums read crops, which no step alters.
        apart = self.plan.models[view.model].privacy and before.training.any() and not before.crops
        return (before.after_each if apart else before.after)(self.store.resolve(step))

    def _cached(self, source: Message, compute: Callable[[], Frame]) -> Frame:
        key = digest(source)
        if key not in self._frames:
            frame = compute()
            while sum(kept.values.nbytes for kept in self._frames.values()) > _CACHE_BYTES:
                self._frames.popitem(last=False)
            self._frames[key] = frame
        self._frames.move_to_end(key)
        return self._frames[key]

    def _folds(self) -> NDArray[np.int64]:
        plan, table = self.plan, self.patients.table
        validation = plan.validation
        if validation.column is None and plan.private_models():
            return validation.assign_apart(table.ids, seed=plan.seed, inner=plan.uses_inner_folds)
        if validation.column is None:
            # Sorted by the primary outcome first, so the others are balanced within it.
            strata = np.unique(list(self.labels.values()), axis=1, return_inverse=True)[1]
            return validation.assign(table.ids, strata, seed=plan.seed, inner=plan.uses_inner_folds)
        given = table.numbers(validation.column) - 1
        valid = np.isin(given, range(validation.folds or 0))
        for row in np.flatnonzero(self.labelled & ~valid):
            problem = f"a fold must be a whole number from 1 to {validation.folds}."
            raise table.fault("bad_fold", int(row), validation.column, problem)
        return np.where(valid, given, 0).astype(np.int64)
