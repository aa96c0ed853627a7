"""What the selectors that keep the best few columns have in common."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import Floats


def best_first(merit: Floats, decimals: int = 9) -> NDArray[np.intp]:
    """Merits that differ only by rounding error are tied, and ties go to the earlier column."""
    return np.argsort(-merit.round(decimals), kind="stable")


class Ranking(Method):
    shorthand = "features"
    title: ClassVar[str]
    features: int = Field(20, ge=1, le=2000)

    def describe(self) -> str:
        return f"{self.title} to at most {self.features} features"


class Univariate(Ranking):
    """It gives each column one score, whichever others are kept."""

    @abstractmethod
    async def scores(self, fit: Fit) -> Floats:
        """Higher is better."""

    async def fit(self, fit: Fit) -> Fit:
        return fit.keep(best_first(await self.scores(fit))[: self.features])
