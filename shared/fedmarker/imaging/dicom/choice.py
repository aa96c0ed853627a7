"""Which stack a mask belongs to: by UID, then by frame of reference and geometry."""

from collections.abc import Sequence

import numpy as np

from fedmarker.imaging.dicom.stacks import Stack
from fedmarker.imaging.drawing import Drawing
from fedmarker.imaging.grids import Grid


def candidates(stacks: Sequence[Stack], drawing: Drawing) -> list[Stack]:
    """One if it is certain. Several are a doubt that only a person can settle."""
    named = drawing.references
    by_image = [s for s in stacks if not named.images.isdisjoint(each.uid for each in s.slices)]
    by_series = [s for s in stacks if s.header.series in named.series]
    by_frame = [
        stack
        for stack in stacks
        if named.frame_of_reference in (None, stack.header.frame_of_reference)
        or not stack.header.frame_of_reference
    ]
    possible = by_image or by_series or by_frame
    if len(possible) > 1 and (grid := drawing.grid) is not None:
        possible = [stack for stack in possible if _has_grid(stack, grid)] or possible
    if len(possible) > 1:
        points = drawing.points()
        possible = [stack for stack in possible if _covers(stack, points)] or possible
    return possible


def _has_grid(stack: Stack, grid: Grid) -> bool:
    planes = stack.planes()
    return planes.form(grid) or planes.stacked_blindly().form(grid)


def _covers(stack: Stack, points: np.ndarray) -> bool:
    slices, inside = stack.places(), stack.places(points)
    first = stack.slices[0]
    size = np.append(np.multiply(first.shape, first.spacing)[::-1], 0)
    margin = np.append(first.spacing[::-1], np.diff(slices[:, 2]).max(initial=1) / 2)
    low, high = slices.min(axis=0) - margin, slices.max(axis=0) + size + margin
    return bool(((inside >= low) & (inside <= high)).all())
