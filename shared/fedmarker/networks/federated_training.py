"""The coordinator's side of training: send the weights, average the updates, know when to stop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedmarker.federation.driver import Driver
from fedmarker.federation.lockstep import drive, together
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.deposit import deposit
from fedmarker.methods.method import Fit
from fedmarker.methods.noisy_count import noisy_class_counts
from fedmarker.methods.view import Column, Floats
from fedmarker.networks.blueprint import Blueprint, Parameters
from fedmarker.networks.outcomes import Outcomes
from fedmarker.networks.tasks import UPDATE_UNIT, Forward, TrainLocally, ValidationLoss
from fedmarker.study.network_model import NetworkModel
from fedmarker.study.results import TrainingCurve

_ROUND_BYTES = 2**28
"""Fits share a round while their weights fit in this."""


class _State(Message):
    weights: Array
    class_counts: Array
    moments: tuple[Array, ...] = ()
    best: Array
    curve: TrainingCurve = TrainingCurve()


class _Checkpoint(Message):
    states: tuple[_State, ...]


@dataclass(frozen=True)
class _Trainer:
    model: NetworkModel
    blueprint: Blueprint
    fits: Sequence[Fit]
    """Each outcome's, on one split."""
    initial: Parameters

    @property
    def fit(self) -> Fit:
        return self.fits[0]

    @property
    def validation_fold(self) -> int | None:
        return self.fit.inner_folds[-1] if self.model.training.early_stopping else None

    async def start(self) -> _State:
        counts, weights = (
            np.concatenate([fit.class_counts for fit in self.fits]),
            self.initial.weights,
        )
        if self.model.privacy:
            counts = np.concatenate(await together(map(noisy_class_counts, self.fits)))
        if self.validation_fold is not None:
            counts = counts - self._set_aside()
        return _State(weights=weights, class_counts=counts, best=weights)

    def is_done(self, state: _State) -> bool:
        settings, curve = self.model.training, state.curve
        patience = settings.early_stopping.patience if settings.early_stopping else settings.rounds
        return curve.rounds in (settings.rounds, curve.best_round + patience)

    async def advance(self, state: _State) -> _State:
        if self.is_done(state):
            return state
        fit, settings, curve = self.fit, self.model.training, state.curve.model_copy(deep=True)
        task = TrainLocally(
            view=fit.view,
            parameters=self._parameters(state.weights),
            validation_fold=self.validation_fold,
            round=curve.rounds,
            class_counts=state.class_counts,
        )
        update, loss = await fit.federation.sum(task)
        change, moments = settings.strategy.step(
            update.astype(np.float32) * UPDATE_UNIT, state.moments
        )
        weights = state.weights + change
        curve.rounds += 1
        if not self.model.privacy:
            curve.loss.append(float(loss))
        if self.validation_fold is not None:
            curve.validation_loss.append(await self._validation_loss(weights, state))
        losses = curve.validation_loss
        curve.best_round = 1 + int(np.argmin(losses)) if losses else curve.rounds
        best = weights if curve.best_round == curve.rounds else state.best
        return _State(
            weights=weights,
            class_counts=state.class_counts,
            moments=moments,
            best=best,
            curve=curve,
        )

    async def finish(self, state: _State) -> list[Fit]:
        return await together(self._finish(state, index) for index in range(len(self.fits)))

    async def _finish(self, state: _State, outcome: int) -> Fit:
        step = Forward(
            blueprint=self.blueprint,
            parameters=self._parameters(state.best),
            output="embedding" if self.model.refits_head else "score",
            outcome=outcome,
        )
        fit = replace(await deposit(self.fits[outcome], step), curve=state.curve)
        if self.model.refits_head:
            from fedmarker.networks.runtime import runtime_for

            width = runtime_for(step.blueprint, "cpu").network.embedding_width
            embedding = (Column(f"embedding_{index}", "image") for index in range(width))
            return replace(fit, columns=(*embedding, *fit.columns))
        # The threshold follows the prevalence that the loss saw.
        seen = state.class_counts * self._class_weights(state)
        return replace(fit, class_counts=Outcomes(self.blueprint.classes).split(seen)[outcome])

    async def _validation_loss(self, weights: Array, state: _State) -> float:
        fit, fold = self.fit, self.validation_fold
        task = ValidationLoss(
            view=fit.view, parameters=self._parameters(weights), validation_fold=fold
        )
        (losses,) = await fit.federation.sum(task)
        by_class = self._class_weights(state)
        return float(by_class @ losses / (by_class @ self._set_aside()))

    def _class_weights(self, state: _State) -> Floats:
        outcomes = Outcomes(self.blueprint.classes)
        return outcomes.class_weights(self.model.training, state.class_counts)

    def _set_aside(self) -> Array:
        return np.concatenate([fit.blocks[self.validation_fold] for fit in self.fits])

    def _parameters(self, weights: Array) -> Parameters:
        return Parameters(weights=weights, fixed=self.initial.fixed)


def fits_at_once(initial: Parameters) -> int:
    return max(1, _ROUND_BYTES // int(initial.weights.nbytes))


def train_network(
    model: NetworkModel,
    blueprint: Blueprint,
    fits: Sequence[Sequence[Fit]],
    initial: Parameters,
    driver: Driver,
) -> list[list[Fit]]:
    """`fits` runs over splits, then outcomes. A checkpoint follows each round of training."""
    at_once = fits_at_once(initial)
    trained: list[list[Fit]] = []
    for first in range(0, len(fits), at_once):
        trainers = [
            _Trainer(model, blueprint, own, initial) for own in fits[first : first + at_once]
        ]
        stage = driver.stage()
        saved = stage.restore(_Checkpoint)
        states = saved.states if saved else drive(together(t.start() for t in trainers), driver)
        while not all(map(_Trainer.is_done, trainers, states)):
            states = drive(together(map(_Trainer.advance, trainers, states)), driver)
            stage.save(_Checkpoint(states=tuple(states)))
        trained += drive(together(map(_Trainer.finish, trainers, states)), driver)
    return trained
