"""A multilayer perceptron, with scikit-learn's objective and option names, by full-batch Adam."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.classifier import Classifier, outputs
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.perceptron import (
    Activation,
    NoisedGradient,
    Perceptron,
    PerceptronGradient,
    layer_shapes,
    mean_gradient,
)
from fedmarker.methods.view import Floats
from fedmarker.privacy.settings import Privacy

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


class Mlp(Classifier):
    hidden_layer_sizes: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(
        (16,), min_length=1, max_length=5
    )
    activation: Activation = "tanh"
    alpha: float = Field(1.0, ge=0)
    learning_rate_init: float = Field(0.02, gt=0)
    max_iter: int = Field(40, ge=1, le=2000)
    """Rounds, of one step each. All are taken."""
    random_state: int = Field(0, ge=0)
    """Of the first weights."""

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        sizes = written.get("hidden_layer_sizes")
        return (
            written | {"hidden_layer_sizes": [sizes]} if isinstance(sizes, int | str) else written
        )

    def private(self, privacy: Privacy) -> Method:
        return _PrivateMlp(mlp=self, clip_norm=privacy.clip_norm)

    async def fit(self, fit: Fit, clip_norm: float | None = None) -> Fit:
        layers = self.first_layers(len(fit.columns), fit.view.classes)
        weights = np.concatenate([layer.ravel() for layer in layers])
        penalised = np.concatenate([np.indices(layer.shape)[0].ravel() > 0 for layer in layers])
        decay = self.alpha * penalised / fit.patients
        first, second = np.zeros((2, len(weights)))
        for step in range(1, self.max_iter + 1):
            gradient, _ = await mean_gradient(fit, self._network(fit, weights), clip_norm)
            gradient = gradient + decay * weights
            first = _BETA_1 * first + (1 - _BETA_1) * gradient
            second = _BETA_2 * second + (1 - _BETA_2) * gradient**2
            rate = self.learning_rate_init * (1 - _BETA_2**step) ** 0.5 / (1 - _BETA_1**step)
            weights = weights - rate * first / (np.sqrt(second) + _EPSILON)
        return fit.then(self._network(fit, weights))

    def first_layers(self, inputs: int, classes: int = 2) -> list[Floats]:
        """Glorot's uniform draw."""
        rng = np.random.default_rng(self.random_state)
        shapes = layer_shapes(inputs, self.hidden_layer_sizes, outputs(classes))
        return [rng.uniform(-1, 1, shape) * (6 / sum(shape)) ** 0.5 for shape in shapes]

    def allowance(self) -> Allowance:
        return {PerceptronGradient: self.max_iter}

    def describe(self) -> str:
        return (
            f"Multilayer perceptron with {' and '.join(map(str, self.hidden_layer_sizes))} "
            f"{self.activation} units, alpha = {self.alpha:g}, in {self.max_iter} steps of Adam"
        )

    def _network(self, fit: Fit, weights: Floats) -> Perceptron:
        return Perceptron(
            weights=weights,
            hidden=self.hidden_layer_sizes,
            activation=self.activation,
            outputs=outputs(fit.view.classes),
        )


class _PrivateMlp(Method):
    mlp: Mlp
    clip_norm: float

    async def fit(self, fit: Fit) -> Fit:
        return await self.mlp.fit(fit, self.clip_norm)

    def allowance(self) -> Allowance:
        return {NoisedGradient: self.mlp.max_iter}

    def describe(self) -> str:
        return f"{self.mlp.describe()} on clipped, noised gradients"
