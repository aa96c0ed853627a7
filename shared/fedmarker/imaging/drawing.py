"""An ROI as somebody drew it, before it is known which scan it belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.grids import Grid


@dataclass(frozen=True)
class References:
    """The UIDs by which a mask names its scan. Any of them may be absent."""

    images: frozenset[str] = frozenset()
    """Of the slices that this ROI was drawn on."""
    series: frozenset[str] = frozenset()
    frame_of_reference: str | None = None


class Drawing(ABC):
    references: References = References()
    grid: Grid | None = None
    """Of the whole file, where the mask is a volume."""

    @abstractmethod
    def points(self) -> np.ndarray:
        """Points of the ROI that reach its ends along any direction: n x 3, in LPS millimetres."""

    @abstractmethod
    def on(self, scan: sitk.Image) -> sitk.Image:
        """The ROI as ones among zeros, cropped to it, on the scan's grid or on one of its own."""


def choose_named(names: Mapping[int, str], roi: str | None, path: Path) -> int:
    """The key of the ROI that `roi` names, by name in any letter case, or else by that key."""
    if not names:
        raise CaseError("empty_mask", f"The mask {path} holds no ROI. Export it again.")
    listed = ", ".join(f"{name!r} ({key})" for key, name in names.items())
    wanted = (roi or "").strip()
    matches = (
        [key for key, name in names.items() if roi is None or name.strip() == wanted]
        or [key for key, name in names.items() if name.strip().casefold() == wanted.casefold()]
        or [key for key in names if str(key) == wanted.removesuffix(".0")]
    )
    if not matches:
        raise CaseError(
            "roi_not_found", f"The mask {path} has no ROI {roi!r}. Set `roi` to one of: {listed}."
        )
    if len(matches) > 1:
        raise CaseError(
            "several_labels",
            f"The mask {path} holds the ROIs {listed}. Set `roi` to the name or number of one.",
        )
    return matches[0]
