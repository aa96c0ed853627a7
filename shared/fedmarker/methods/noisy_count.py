"""The class counts that a private fit works with, in place of the exact ones."""

import numpy as np

from fedmarker.federation.task import Sums
from fedmarker.methods.method import Fit
from fedmarker.methods.noised import NoisedSum
from fedmarker.methods.view import Floats, Frame


class NoisyCount(NoisedSum):
    kind = "noisy_count"
    releases = "For a private model, the number of training patients of each class, with noise."

    @property
    def bound(self) -> float:
        return 1.0

    def over(self, frame: Frame) -> Sums:
        return (np.bincount(frame.labels, minlength=self.view.classes),)


def usable_counts(slots: Floats) -> Floats:
    """By class. Noise must not empty one."""
    counts = slots.sum(axis=0)
    usable: Floats = np.maximum(counts, max(1.0, counts.sum() / 20))
    return usable


async def noisy_class_counts(fit: Fit) -> Floats:
    slots, _ = await fit.federation.sum(NoisyCount(view=fit.view))
    return usable_counts(slots)
