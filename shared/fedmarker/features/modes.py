"""The part of a case that each mode measures."""

from fedmarker.features.sets import Mode
from fedmarker.imaging.reading import Case
from fedmarker.imaging.slices import axial_first, largest_slices


def in_mode(case: Case, mode: Mode) -> Case:
    if mode == "2d":
        return axial_first(largest_slices(case, 1))
    return largest_slices(case, 3) if mode == "three_slices" else case
