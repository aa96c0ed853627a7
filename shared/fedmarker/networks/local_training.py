"""The one training loop: a site's steps in one round, for any network, with or without DP."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from fedmarker.networks.augment import augment
from fedmarker.networks.batches import Batch, Samples
from fedmarker.networks.gradients import Gradients
from fedmarker.networks.runtime import Runtime
from fedmarker.networks.settings import GradientPenalty, TrainingSettings
from fedmarker.privacy.noise import secure_normal

_PRIVATE_BATCH_VIEWS = 128


@dataclass(frozen=True)
class PrivateSteps:
    count: int
    sampling_rate: float
    clip_norm: float
    noise: float
    """Its SD, in clip norms."""
    patients: float
    """What a step's sum is divided by. It must not be this site's exact count."""


@lru_cache(maxsize=2)
def _gradients(
    runtime: Runtime, penalty: GradientPenalty | None, clip_norm: float | None
) -> Gradients:
    mixed = runtime.device.type == "cuda"
    return Gradients(runtime.network, penalty=penalty, clip_norm=clip_norm, mixed_precision=mixed)


@dataclass(frozen=True)
class LocalTraining:
    runtime: Runtime
    settings: TrainingSettings
    samples: Samples
    rng: np.random.Generator
    private: PrivateSteps | None = None

    def run(self, round_index: int) -> float:
        """Moves the runtime's weights. Returns the mean loss, which is 0 under DP."""
        settings, weights = self.settings, self.runtime.weights
        shared = weights.clone() if settings.strategy.pull else None
        optimizer = self._optimizer()
        self.runtime.network.train()
        loss, steps = torch.zeros((), device=weights.device), 0
        for share, gradient, step_loss in self._private() if self.private else self._plain():
            if shared is not None:
                gradient = gradient + settings.strategy.pull * (weights - shared)
            weights.grad = gradient
            optimizer.param_groups[0]["lr"] = settings.rate_at(
                (round_index + share) / settings.rounds
            )
            optimizer.step()
            loss, steps = loss + step_loss, steps + 1
        return loss.item() / steps

    def _plain(self) -> Iterator[tuple[float, Tensor, Tensor | float]]:
        """Each step's place in the round, from 0 to 1, with its gradient and loss."""
        epochs = self.settings.local_epochs
        for epoch in range(epochs):
            batches = self.samples.epoch(self.settings, self.rng)
            for index, batch in enumerate(batches):
                yield (epoch + (index + 0.5) / len(batches)) / epochs, *self._gradient(batch)

    def _private(self) -> Iterator[tuple[float, Tensor, Tensor | float]]:
        private = self.private
        assert private is not None
        for index in range(private.count):
            total = self._noise() * (private.noise * private.clip_norm)  # an empty draw gets it too
            for batch in self.samples.poisson(private.sampling_rate, _PRIVATE_BATCH_VIEWS):
                total += self._gradient(batch)[0]
            yield (index + 0.5) / private.count, total / private.patients, 0.0

    def _gradient(self, batch: Batch) -> tuple[Tensor, Tensor]:
        clip_norm = self.private.clip_norm if self.private else None
        gradients = _gradients(self.runtime, self.settings.gradient_penalty, clip_norm)
        views = self.runtime.to_device(batch.views)
        if self.settings.augment:
            views = augment(views, self.rng)
        labels, weights, patients = (
            torch.from_numpy(array).to(views.device)
            for array in (batch.labels, batch.weights, batch.patients)
        )
        return gradients(self.runtime.joined(views, batch.table), labels, weights, patients)

    def _noise(self) -> Tensor:
        weights = self.runtime.weights
        if weights.device.type == "cpu":  # torch's CPU generator keeps only 32 bits of a seed
            return torch.from_numpy(secure_normal(len(weights))).float()
        generator = torch.Generator(weights.device).manual_seed(secrets.randbits(64))
        return torch.randn(len(weights), device=weights.device, generator=generator)

    def _optimizer(self) -> torch.optim.Optimizer:
        """A new one each round, so that a site keeps no state."""
        settings, weights = self.settings, [self.runtime.weights]
        if settings.optimizer == "adam":
            return torch.optim.Adam(weights, weight_decay=settings.weight_decay, fused=True)
        return torch.optim.SGD(
            weights, momentum=settings.momentum, weight_decay=settings.weight_decay, fused=True
        )
