"""Read the series that a mask belongs to, in HU and at its true positions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.dicom.choice import candidates
from fedmarker.imaging.dicom.headers import Slice, read_header
from fedmarker.imaging.dicom.pixels import read_slices
from fedmarker.imaging.dicom.stacks import SAME_PLACE_MM, Stack, find_stacks
from fedmarker.imaging.drawing import Drawing
from fedmarker.imaging.planes import regular_volume
from fedmarker.imaging.volumes import check_size


def read_series(source: Path, files: Sequence[Path], drawing: Drawing) -> sitk.Image:
    """`files` are those of `source`, which only names them in messages."""
    stack = choose_stack(source, files, drawing)
    places = np.count_nonzero(~_repeats(stack))
    check_size(source, (*stack.slices[0].shape[::-1], int(places)))
    stack = _without_repeats(source, stack)
    if len(stack.slices) < 2:
        raise CaseError(
            "not_a_volume",
            f"{source} has only one slice of {stack.describe()}. Give the whole series' folder.",
        )
    return regular_volume(source, _rescaled(stack.slices), stack.planes(), drawing)


def choose_stack(source: Path, files: Sequence[Path], drawing: Drawing) -> Stack:
    stacks = find_stacks(filter(None, map(read_header, files)))
    if not stacks:
        raise CaseError(
            "no_series",
            f"{source} holds no DICOM slices that can be read. Give a NIfTI, NRRD or MHA file, or "
            "the folder of a CT series.",
        )
    possible = candidates(stacks, drawing)
    if not possible:
        raise CaseError(
            "mask_of_other_scan",
            f"The mask was drawn on a series that is not in {source}, which holds "
            f"{_listed(stacks)}. Export that series too.",
        )
    if len(possible) > 1:
        raise CaseError(
            "several_series",
            f"The mask fits several series in {source}: {_listed(possible)}. Give the folder of "
            "one, or let `fedmarker site init` list them.",
        )
    return possible[0]


def _listed(stacks: Sequence[Stack]) -> str:
    shown = "; ".join(stack.describe() for stack in stacks[:10])
    return shown + (f"; and {len(stacks) - 10} more" if len(stacks) > 10 else "")


def _repeats(stack: Stack) -> np.ndarray:
    return np.diff(stack.places()[:, 2], prepend=-np.inf) < SAME_PLACE_MM


def _without_repeats(source: Path, stack: Stack) -> Stack:
    repeats = _repeats(stack)
    for index in np.flatnonzero(repeats):
        pair = stack.slices[index - 1 : index + 1]
        if not np.array_equal(*_rescaled(pair)):
            raise CaseError(
                "several_series",
                f"{pair[0].path} and {pair[1].path} are different images of one place, and nothing "
                f"tells their acquisitions apart. Export each phase of {source} on its own.",
            )
    kept = (each for each, repeat in zip(stack.slices, repeats, strict=True) if not repeat)
    return replace(stack, slices=tuple(kept))


def _rescaled(slices: Sequence[Slice]) -> np.ndarray:
    """Each by its own slope and intercept, in floating point."""
    volume = np.empty((len(slices), *slices[0].shape), np.float32)
    for index, stored in read_slices(slices):
        slope, intercept = slices[index].slope, slices[index].intercept
        scaled = stored if slope == 1 and intercept.is_integer() else stored * np.float64(slope)
        np.add(scaled, np.float32(intercept) if scaled is stored else intercept, out=volume[index])
    return volume
