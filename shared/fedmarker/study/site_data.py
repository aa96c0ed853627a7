"""All that a site task can see: one site's patients under one approved plan."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from fedmarker.methods.balance import balanced
from fedmarker.methods.view import Feed, Floats, Frame, Split, Step, View
from fedmarker.study.frame_cache import FrameCache
from fedmarker.study.outcome import read_labels
from fedmarker.study.patients import Patients
from fedmarker.study.plan import Plan
from fedmarker.study.saved_inputs import input_frame
from fedmarker.study.site_store import SiteStore


class SiteData:
    def __init__(
        self, plan: Plan, patients: Patients, store: SiteStore, charge: Callable[[str], float]
    ) -> None:
        self.plan = plan
        self.patients = patients
        self.store = store
        self.name = patients.site
        self.labels = read_labels(plan.outcomes, patients.table)
        self.labelled = np.any([labels >= 0 for labels in self.labels.values()], axis=0)
        self.trains = self.name in plan.sites.train
        self.folds = self._folds() if self.trains else np.zeros(len(patients.table), np.int64)
        self._frames = FrameCache()
        self._charge = cache(charge)

    def spend(self, model_name: str) -> float:
        """A private model's noise multiplier, once the site's ledger holds this run's cost."""
        return self._charge(model_name)

    def held_out(self, split: Split) -> NDArray[np.bool_]:
        whole_site = not self.trains or self.name in (split.site, split.second_site)
        held: NDArray[np.bool_] = np.full(len(self.folds), whole_site)
        for fold in {split.fold, split.second_fold} - {None}:
            held |= self.folds == fold
        if split.patient is not None:
            held[split.patient] = True
        return held

    def frame(self, view: View) -> Frame:
        """Every patient after the view's steps, with the training patients marked."""
        return self._after(view, view.steps)

    def training(self, view: View) -> Frame:
        """The view's training patients alone, balanced as it says."""

        def compute() -> Frame:
            frame = self.frame(view)
            frame = frame.take(frame.training)
            if not view.balance:
                return frame
            seed = hashlib.sha256(f"{self.plan.seed}/{self.name}".encode()).digest()
            rng = np.random.default_rng(list(seed))
            return balanced(frame, view.balance, self.plan.min_cell, rng)

        balance = view.balance and view.balance.content_key
        whole = _key(view, view.steps)
        return self._frames.get((whole, balance), compute, follows=whole, cheap=not balance)

    def scores(self, view: View, rows: NDArray[np.bool_]) -> Frame:
        """Those patients after a finished model's steps. Its last step sees no others."""
        return (
            self._after(view, view.steps[:-1]).take(rows).after(self.store.resolve(view.steps[-1]))
        )

    def _after(self, view: View, steps: Sequence[Step]) -> Frame:
        if steps:
            compute = partial(self._after_last, view, steps)
            return self._frames.get(_key(view, steps), compute, follows=_key(view, steps[:-1]))
        read = partial(input_frame, self.plan, self.patients, view.layout)
        own = self._frames.get(view.layout.content_key, read)

        def fed() -> Frame:
            return replace(own, values=np.hstack([*map(self._values, view.feeds), own.values]))

        inputs = self._frames.get(_key(view, ()), fed) if view.feeds else own
        # What feeds a saved model may be of an outcome that the plan does not have.
        labels = self.labels.get(view.outcome, inputs.labels)
        training = (labels >= 0) & ~self.held_out(view.split)
        return replace(inputs, labels=labels, folds=self.folds, training=training)

    def _values(self, feed: Feed) -> Floats:
        values = self.frame(feed.whole).values.copy()
        for part in feed.parts:
            rows = self.held_out(part.split) & ~self.held_out(feed.whole.split)
            values[rows] = self.frame(part).values[rows]
        return values

    def _after_last(self, view: View, steps: Sequence[Step]) -> Frame:
        before, step = self._after(view, steps[:-1]), self.store.resolve(steps[-1])
        # Steps come from the coordinator. Clipping bounds a patient's part only if none mixes rows.
        # A network never does.
        apart = not self.held_out(view.split).all() and self.plan.models[view.model].privacy
        return (before.after_each if apart and not step.reads_crops else before.after)(step)

    def _folds(self) -> NDArray[np.int64]:
        plan, table = self.plan, self.patients.table
        validation = plan.validation
        if validation.column is None and plan.private_models():
            return validation.assign_apart(table.ids, seed=plan.seed, inner=plan.uses_inner_folds)
        if validation.column is None:
            labels = np.array(list(self.labels.values()))
            return validation.assign(table.ids, labels, seed=plan.seed, inner=plan.uses_inner_folds)
        given = table.numbers(validation.column) - 1
        valid = np.isin(given, range(validation.folds or 0))
        for row in np.flatnonzero(self.labelled & ~valid):
            problem = f"a fold must be a whole number from 1 to {validation.folds}."
            raise table.fault("bad_fold", int(row), validation.column, problem)
        return np.where(valid, given, 0).astype(np.int64)


def _key(view: View, steps: Sequence[Step]) -> Hashable:
    kinds = ((step.kind, step.content_key) for step in steps)
    feeds = tuple(feed.content_key for feed in view.feeds)
    return (view.model, view.outcome, view.layout.content_key, view.split, feeds, *kinds)
