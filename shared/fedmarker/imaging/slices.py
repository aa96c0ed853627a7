"""The axial slices at an ROI's largest cross-section, whatever the file's order of axes."""

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case


def axial_axis(image: sitk.Image) -> int:
    """The axis of the scan's array (z, y, x) that is nearest to the patient's foot-to-head axis."""
    return int(np.abs(_headward(image)).argmax())


def largest_slices(case: Case, count: int) -> Case:
    """The case with its ROI cut to `count` consecutive axial slices around the largest.

    Among equally large slices the middle one is taken, or the one nearer the feet of two middle
    ones. At an end of the ROI the slices shift inwards, and a thinner ROI is kept whole.
    """
    axis = axial_axis(case.image)
    upwards = np.s_[:: 1 if _headward(case.image)[axis] > 0 else -1]
    roi = case.roi.copy()
    slices = np.moveaxis(roi, axis, 0)[upwards]
    areas = slices.sum(axis=(1, 2))
    largest = np.flatnonzero(areas == areas.max())
    first = max(min(largest[(len(largest) - 1) // 2] - (count - 1) // 2, len(areas) - count), 0)
    slices[:first] = slices[first + count :] = False
    inner = bounding_box(roi)
    assert inner is not None
    box = tuple(
        slice(outer.start + side.start, outer.start + side.stop)
        for outer, side in zip(case.box, inner, strict=True)
    )
    return Case(case.image, np.ascontiguousarray(roi[inner]), box)


def axial_first(case: Case) -> Case:
    """The same case, stored so that the first axis of its arrays runs across the axial slices."""
    axis = axial_axis(case.image)
    if axis == 0:
        return case
    order = [axis, *(other for other in range(3) if other != axis)]
    return Case(
        sitk.PermuteAxes(case.image, [2 - old for old in reversed(order)]),
        np.ascontiguousarray(case.roi.transpose(order)),
        tuple(case.box[old] for old in order),
    )


def _headward(image: sitk.Image) -> np.ndarray:
    return np.array(image.GetDirection()[:5:-1])
