"""Going through the columns in order, drop each that is correlated with one already kept."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.linear_loss import Gram
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.scale import is_constant
from fedmarker.methods.view import FittingSum, Frame

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

_MAX_EXACT = 1000
"""Columns. A masked Gram matrix of so many takes 32 MB."""
_BATCH = 256
_MAX_VOTES = 50
_FEWEST_VOTERS = 3
"""Any two patients lie on a line."""


class VoteCorrelated(FittingSum):
    kind = "vote_correlated"
    releases = (
        "For pairs of inputs, whether their correlation among this site's training patients is "
        "above the plan's threshold, as plus or minus the number of those patients."
    )
    columns: Array
    leading: int = Field(ge=1)
    """So many of the columns are each paired with all."""
    threshold: float

    def run(self, site: "SiteData") -> Sums:
        frame = site.training(self.view)
        if len(frame.values) < max(_FEWEST_VOTERS, site.plan.min_cell):
            return (np.zeros((len(self.columns[: self.leading]), len(self.columns)), np.int32),)
        return self.over(frame)

    def over(self, frame: Frame) -> Sums:
        values, patients = frame.values[:, self.columns], len(frame.values)
        mean, sd = values.mean(axis=0), values.std(axis=0)
        varies = ~is_constant(sd, mean, patients)
        scaled = (values - mean) / np.where(varies, sd, np.inf)
        above = np.abs(scaled[:, : self.leading].T @ scaled) > self.threshold * patients
        votes = np.where(above, patients, -patients) * np.outer(varies[: self.leading], varies)
        return (votes.astype(np.int32),)


class CorrelationFilter(Method):
    shorthand = "threshold"
    threshold: float = Field(0.9, gt=0, lt=1)

    async def fit(self, fit: Fit) -> Fit:
        exact, correlated = await self._pooled(fit)
        places = np.cumsum(exact) - 1
        dropped, undecided = np.zeros(len(exact), bool), np.arange(len(exact))
        batch = max(_BATCH, -(-len(exact) // _MAX_VOTES))
        while len(undecided) > 1:
            leading = undecided[:batch]
            alike = np.zeros((len(leading), len(undecided)), bool)
            if not exact[undecided].all():
                task = VoteCorrelated(
                    view=fit.view, columns=undecided, leading=batch, threshold=self.threshold
                )
                alike = (await fit.federation.sum(task))[0] > 0
            rows, columns = (places[own[exact[own]]] for own in (leading, undecided))
            alike[np.ix_(exact[leading], exact[undecided])] = correlated[np.ix_(rows, columns)]
            for place, column in enumerate(leading):
                if not dropped[column]:
                    dropped[undecided[place + 1 :]] |= alike[place, place + 1 :]
            undecided = undecided[batch:][~dropped[undecided[batch:]]]
        return fit.drop(dropped, f"correlated above {self.threshold:g} with an earlier input")

    async def _pooled(self, fit: Fit) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The columns whose products may leave, as for the solver, and which pairs are alike."""
        safe = np.array([not column.sparse for column in fit.columns])
        if not 1 < safe.sum() <= min(fit.patients - 2, _MAX_EXACT):
            return np.zeros_like(safe), np.zeros((0, 0), bool)
        # A Gram matrix's column 0 is the intercept.
        (gram,) = await fit.federation.sum(Gram(view=fit.view, columns=np.flatnonzero(safe) + 1))
        return safe, np.abs(gram) > self.threshold * fit.patients

    def allowance(self) -> Allowance:
        return {Gram: 1, VoteCorrelated: _MAX_VOTES}

    def describe(self) -> str:
        return f"Features correlated at most {self.threshold:g} with each earlier one kept"
