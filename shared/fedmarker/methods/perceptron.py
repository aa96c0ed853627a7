"""Dense layers in NumPy, and their gradient: exact, or clipped for each patient and noised."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import PositiveInt
from scipy.special import expit

from fedmarker.federation.task import Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import from_logits
from fedmarker.methods.method import Fit
from fedmarker.methods.noised import NoisedSum, Radius, clip_factors
from fedmarker.methods.view import FittingSum, Floats, Frame, Step
from fedmarker.options import optional
from fedmarker.privacy.settings import Mechanism

if TYPE_CHECKING:
    from fedmarker.study.model import Model

Activation = Literal["relu", "tanh", "logistic", "identity"]
_Function = Callable[[Floats], Any]
_ACTIVATIONS: dict[Activation, tuple[_Function, _Function]] = {
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
    "tanh": (np.tanh, lambda y: 1 - y**2),
    "logistic": (expit, lambda y: y * (1 - y)),
    "identity": (lambda x: x, np.ones_like),
}
"""Each function, and its slope in terms of its value."""


def layer_shapes(inputs: int, hidden: tuple[int, ...], outputs: int = 1) -> list[tuple[int, int]]:
    """A layer's first row holds its biases."""
    return [(1 + before, after) for before, after in pairwise((inputs, *hidden, outputs))]


class Perceptron(Step):
    """Without a hidden layer it is a logistic regression."""

    kind = "perceptron"
    weights: Array
    """Layer after layer, flat."""
    hidden: tuple[PositiveInt, ...] = ()
    activation: Activation = "identity"
    outputs: PositiveInt = optional(1)

    def apply(self, frame: Frame) -> Floats:
        return self._forward(frame, self._layers(frame))[1]

    def gradient(self, frame: Frame, radius: float | None = None) -> Floats:
        """Of the log loss, summed over patients, each of whose is first clipped to `radius`."""
        layers = self._layers(frame)
        inputs, scores = self._forward(frame, layers)
        slope = _ACTIVATIONS[self.activation][1]
        labels = frame.labels[:, None]
        errors = [scores - (labels if self.outputs == 1 else labels == np.arange(self.outputs))]
        errors[0] *= frame.weights[:, None]
        for layer, seen in zip(layers[:0:-1], inputs[:0:-1], strict=True):
            errors.insert(0, errors[0] @ layer[1:].T * slope(seen[:, 1:]))
        pairs = list(zip(inputs, errors, strict=True))
        if radius is not None:
            # A patient's gradient in a layer is an outer product, so its norm is that of two rows.
            squares = [np.square(x).sum(axis=1) * np.square(e).sum(axis=1) for x, e in pairs]
            factors = clip_factors(np.sqrt(np.sum(squares, axis=0)), radius)
            kept = factors > 0
            pairs = [(x[kept], e[kept] * factors[kept, None]) for x, e in pairs]
        return np.concatenate([(x.T @ e).ravel() for x, e in pairs])

    def _layers(self, frame: Frame) -> list[Floats]:
        *shapes, last = layer_shapes(frame.values.shape[1], self.hidden, self.outputs)
        layers, rest = [], self.weights.ravel()
        for rows, columns in shapes:
            layers.append(rest[: rows * columns].reshape(rows, columns))
            rest = rest[rows * columns :]
        return [*layers, rest.reshape(last)]

    def _forward(self, frame: Frame, layers: list[Floats]) -> tuple[list[Floats], Floats]:
        """What each layer took in, and the scores."""
        values, ones = frame.values, np.ones((len(frame.values), 1))
        inputs: list[Floats] = []
        for layer in layers:
            active = _ACTIVATIONS[self.activation][0](values) if inputs else values
            inputs.append(np.concatenate([ones, active], axis=1))
            values = inputs[-1] @ layer
        return inputs, from_logits(values)


class PerceptronGradient(FittingSum):
    kind = "perceptron_gradient"
    releases = "The gradient of a multilayer perceptron's loss, summed over the training patients."
    network: Perceptron

    def over(self, frame: Frame) -> Sums:
        return (self.network.gradient(frame),)


class NoisedGradient(NoisedSum):
    kind = "noised_gradient"
    releases = "For a private model, the sum of the patients' clipped gradients, with noise."
    weight = 10.0
    by_site = False
    network: Perceptron
    radius: Radius

    @property
    def bound(self) -> float:
        return self.radius

    @classmethod
    def mechanism(cls, model: "Model", noise: float) -> Mechanism:
        """The steps share the weight, however many they are."""
        assert model.privacy is not None
        whole, rate = super().mechanism(model, noise), model.privacy.sampling_rate
        return Mechanism(whole.noise * rate * model.allowance()[cls] ** 0.5, rate, 1)

    def over(self, frame: Frame) -> Sums:
        return (self.network.gradient(frame, self.radius),)


async def mean_gradient(
    fit: Fit, network: Perceptron, clip_norm: float | None
) -> tuple[Floats, float]:
    """With the SD of its noise. Without a clip norm it is exact."""
    if clip_norm is None:
        (total,) = await fit.federation.sum(PerceptronGradient(view=fit.view, network=network))
        return total / fit.patients, 0.0
    # The unit is a typical patient's gradient in an untrained logistic regression.
    radius = clip_norm * (1 + len(fit.columns)) ** 0.5 / 2
    task = NoisedGradient(view=fit.view, network=network, radius=radius)
    (total,), (variance,) = await fit.federation.sum(task)
    return total / fit.patients, variance**0.5 / fit.patients
