"""The class counts that a private fit works with, in place of the exact ones."""

from typing import TYPE_CHECKING

import numpy as np

from fedmarker.federation.task import Sums
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingSum, Floats, Frame
from fedmarker.privacy.noise import secure_normal
from fedmarker.privacy.settings import Mechanism

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData


def count_mechanism(noise: float) -> Mechanism:
    return Mechanism(noise, sampling_rate=1.0, steps=1)


class NoisyCount(FittingSum):
    kind = "noisy_count"
    releases = "For a private model, the number of training patients of each class, with noise."

    def run(self, site: "SiteData") -> Sums:
        noise = count_mechanism(site.spend(self.model)).noise
        (counts,) = super().run(site)
        return (counts + noise * secure_normal(len(counts)),)

    def over(self, frame: Frame) -> Sums:
        return (np.bincount(frame.labels, minlength=2),)


async def noisy_class_counts(fit: Fit) -> Floats:
    (counts,) = await fit.federation.sum(NoisyCount(view=fit.view))
    usable: Floats = np.maximum(counts, max(1.0, counts.sum() / 20))
    return usable
