"""The last steps of a view that feeds another model."""

import numpy as np
from pydantic import Field
from scipy.special import logit

from fedmarker.federation.wire import Array
from fedmarker.methods.view import Floats, Frame, Step

_LEAST_SCORE = 1e-4
"""A tree's score can be 0 or 1."""


class LogOdds(Step):
    kind = "log_odds"

    def apply(self, frame: Frame) -> Floats:
        values: Floats = logit(frame.values.clip(_LEAST_SCORE, 1 - _LEAST_SCORE))
        return values


class Spread(Step):
    """Puts the selected columns back among zeros, so that a network is as wide in every fold."""

    kind = "spread"
    places: Array
    width: int = Field(ge=0, le=10**6)

    def apply(self, frame: Frame) -> Floats:
        values = np.zeros((len(frame.values), self.width))
        values[:, self.places] = frame.values
        return values
