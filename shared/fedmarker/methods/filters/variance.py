"""Drop the columns that vary little in their own units."""

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.method import Fit, Keep, Method
from fedmarker.methods.scale import Standardize
from fedmarker.methods.view import Floats


def _unscaled_variances(fit: Fit) -> Floats:
    """Only selectors stand between the z-scores and a selector."""
    variances = np.empty(0)
    for step in fit.view.steps:
        if isinstance(step, Standardize):
            variances = step.sd**2
        elif isinstance(step, Keep) and len(variances):
            variances = variances[step.columns]
    return variances


class VarianceFilter(Method):
    shorthand = "threshold"
    threshold: float = Field(0.0, ge=0)

    async def fit(self, fit: Fit) -> Fit:
        low = _unscaled_variances(fit) <= self.threshold
        return fit.drop(low, f"variance of {self.threshold:g} or less")

    def allowance(self) -> Allowance:
        return {}

    def describe(self) -> str:
        return f"Features with a variance above {self.threshold:g}"
