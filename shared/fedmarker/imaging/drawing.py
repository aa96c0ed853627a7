"""An ROI as somebody drew it, before it is known which scan it belongs to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk  # noqa: N813


@dataclass(frozen=True)
class References:
    """The UIDs by which a mask names its scan. Any of them may be absent."""

    images: frozenset[str] = frozenset()
    """Of the slices that this ROI was drawn on."""
    series: frozenset[str] = frozenset()
    frame_of_reference: str | None = None


class Drawing(ABC):
    references: References = References()

    @abstractmethod
    def points(self) -> np.ndarray:
        """Points of the ROI that reach its ends along any direction: n x 3, in LPS millimetres."""

    @abstractmethod
    def on(self, scan: sitk.Image) -> sitk.Image:
        """The ROI as ones among zeros, cropped to it, on the scan's grid or on one of its own."""
