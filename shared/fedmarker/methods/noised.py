"""Sums for private models: each patient's part is bounded, and the site adds Gaussian noise."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Sums
from fedmarker.methods.view import FittingSum, Floats
from fedmarker.privacy.noise import secure_normal, secure_uniform
from fedmarker.privacy.settings import Mechanism

if TYPE_CHECKING:
    from fedmarker.study.model import Model
    from fedmarker.study.site_data import SiteData

Radius = Annotated[float, Field(ge=1e-6, le=1e9)]
"""The coordinator may choose one, since the noise grows with it."""


def clip_factors(norms: Floats, radius: float) -> Floats:
    """What brings each norm within the radius. Zero for one that is not finite."""
    return np.where(np.isfinite(norms), radius / np.fmax(norms, radius), 0)


def clip_rows(rows: Floats, radius: float) -> Floats:
    factors = clip_factors(np.linalg.norm(rows, axis=1), radius)
    clipped: Floats = np.nan_to_num(rows) * factors[:, None]
    return clipped


class NoisedSum(FittingSum):
    """`over` gives one vector. The reply has it with noise, and then the noise's variance.

    Both have a row for each slot. There is one slot, or for ComBat one for each training site.
    """

    weight: ClassVar[float] = 1.0
    """Its part of the model's budget, beside a count's."""
    by_site: ClassVar[bool] = True
    """Whether ComBat needs each site's own."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """The most that one patient moves the vector, in Euclidean norm."""

    @classmethod
    def mechanism(cls, model: "Model", noise: float) -> Mechanism:
        """Of one such task."""
        return Mechanism(noise / cls.weight**0.5, 1.0, 1)

    def run(self, site: "SiteData") -> Sums:
        model = site.plan.models[self.model]
        noise, rate, _ = self.mechanism(model, site.spend(self.model))
        frame = site.frame(self.view)
        drawn = frame.take(frame.training & (secure_uniform(len(frame.training)) < rate))
        with np.errstate(over="ignore", invalid="ignore"):
            (total,) = self.over(drawn)
        # That a site is left out follows from the plan, so its zeros need no noise.
        sd = noise * self.bound * (self.view.split.site != site.name)
        noised = total + sd * secure_normal(total.size).reshape(total.shape)
        slots = site.plan.sites.train if self.by_site and model.harmonize else (site.name,)
        own = np.array([slot == site.name for slot in slots])
        return np.outer(own, noised / rate), own * (sd / rate) ** 2
