"""Sort slices into stacks: each is one pass of the scanner, in order along its normal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fedmarker.imaging.dicom.headers import Header, Slice
from fedmarker.imaging.grids import Planes, square_axes

SAME_PLACE_MM = 0.01
_SAME_GRID = 1e-3


@dataclass(frozen=True)
class Stack:
    header: Header
    """Of one of its files."""
    slices: tuple[Slice, ...]
    """Some may share a place."""
    acquisition: str | None = None
    """Set where the series has several that overlap."""

    @property
    def axes(self) -> np.ndarray:
        """Unit columns: along a row, down a column, and the normal."""
        return slice_axes(self.slices[0])

    def places(self, points: np.ndarray | None = None) -> np.ndarray:
        """The slices' first pixels, or other points, in millimetres along the axes."""
        located = np.array([s.position for s in self.slices]) if points is None else points
        places: np.ndarray = located @ self.axes
        return places

    def planes(self) -> Planes:
        first = self.slices[0]
        return Planes(
            self.axes, np.array(first.spacing[::-1]), np.array(first.shape[::-1]), self.places()
        )

    def describe(self) -> str:
        part = "" if self.acquisition is None else f", acquisition {self.acquisition or '?'}"
        name = self.header.label or self.header.series
        return f"{self.header.modality} series {name}{part} ({len(self.slices)} slices)"


def find_stacks(headers: Iterable[Header]) -> list[Stack]:
    groups: dict[tuple[str, str, tuple[int, int]], list[tuple[Header, list[Slice]]]] = {}
    for header in headers:
        for new in filter(is_placeable, header.slices):
            grids = groups.setdefault((header.patient_id, header.series, new.shape), [])
            members = next((known for _, known in grids if _same_grid(known[0], new)), None)
            if members is None:
                grids.append((header, [new]))
            else:
                members.append(new)
    stacks = (
        Stack(header, _ordered(slices)) for grids in groups.values() for header, slices in grids
    )
    return [part for stack in stacks for part in _acquisitions(stack)]


def is_placeable(each: Slice) -> bool:
    """False where damage has left a geometry that no scanner writes."""
    across, down = each.orientation[:3], each.orientation[3:]
    return (
        all(abs(value) < 1e6 for value in each.position)
        and all(1e-4 < value < 1e3 for value in each.spacing)
        and all(isinstance(value, int) and value > 0 for value in each.shape)
        and abs(math.hypot(*across) - 1) + abs(math.hypot(*down) - 1) < 0.1
        and abs(sum(a * b for a, b in zip(across, down, strict=True))) < 0.1
    )


def _same_grid(first: Slice, second: Slice) -> bool:
    ours, theirs = first.orientation + first.spacing, second.orientation + second.spacing
    return ours == theirs or all(abs(a - b) < _SAME_GRID for a, b in zip(ours, theirs, strict=True))


def slice_axes(first: Slice) -> np.ndarray:
    return square_axes(*np.reshape(first.orientation, (2, 3)))


def _ordered(slices: list[Slice]) -> tuple[Slice, ...]:
    heights = np.array([each.position for each in slices]) @ slice_axes(slices[0])[:, 2]
    return tuple(slices[index] for index in np.argsort(heights, kind="stable"))


def _acquisitions(stack: Stack) -> list[Stack]:
    """Those that cover the same region are apart. Those that follow each other are one scan."""
    members: dict[str, list[int]] = {}
    for index, each in enumerate(stack.slices):
        members.setdefault(each.acquisition, []).append(index)
    heights = stack.places()[:, 2]
    spans = sorted((heights[own[0]], heights[own[-1]]) for own in members.values())
    if all(end <= start + SAME_PLACE_MM for (_, end), (start, _) in pairwise(spans)):
        return [stack]
    return [
        Stack(stack.header, tuple(stack.slices[index] for index in own), name)
        for name, own in members.items()
    ]
