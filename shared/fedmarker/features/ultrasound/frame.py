"""One patient's RF frame and ROI, or the reason that they cannot be trusted."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.features.ultrasound.arrays import Stored, open_arrays
from fedmarker.features.ultrasound.extractor import RF_SUFFIXES, SAMPLING_MHZ
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.masks import select_roi
from fedmarker.imaging.voxels import Voxels

MIN_SAMPLES, MIN_LINES = 104, 8
"""What the largest windows span."""
MAX_ROI_BOX = 2**21
RATE_NAMES = ("fs", "sampling_mhz", "sampling_rate", "f_sampling", "f_sampling_hz")
_MAX_AMPLITUDE = 1e30


@dataclass(frozen=True)
class Echoes:
    rf: np.ndarray
    """Samples x lines, shallowest first, each line less its mean."""
    sampling_mhz: float | None


@dataclass(frozen=True)
class Frame:
    echoes: Echoes
    roi: np.ndarray
    """Over its bounding box."""
    corner: tuple[int, int]
    """That box's first sample and line."""


def read_echoes(path: Path, sampling_mhz: float | None, rf_array: str | None) -> Echoes:
    """A sampling rate in the file takes the place of `sampling_mhz`."""
    if path.suffix.lower() not in RF_SUFFIXES:
        raise CaseError(
            "unsupported_format",
            f"{path} is not an RF file. Ultrasound features need the echoes before envelope "
            f"detection, as one of {', '.join(RF_SUFFIXES)}.",
        )
    with open_arrays(path) as arrays:
        rf = _plane(arrays, path, rf_array or "rf", required=bool(rf_array))
        sampling_mhz = _stated_mhz(arrays, path) or sampling_mhz
    _check_echoes(rf, path)
    return Echoes(rf - rf.mean(axis=0), sampling_mhz)


def read_frame(files: CaseFiles, sampling_mhz: float | None, rf_array: str | None) -> Frame:
    echoes = read_echoes(files.image, sampling_mhz, rf_array)
    rf = echoes.rf
    with open_arrays(files.mask) as arrays:
        labels = _plane(arrays, files.mask, "mask", required=files.mask == files.image)
    if labels.shape != rf.shape:
        raise CaseError(
            "mask_outside_scan",
            f"The mask {files.mask} has {_size(labels)}, but the frame has {_size(rf)}. Draw it "
            "on the RF grid, not on the scan-converted picture.",
        )
    one_slice = Voxels(labels[None], sitk.Image(1, 1, 1, sitk.sitkUInt8))
    drawn = select_roi(one_slice, files.roi, files.mask)
    roi = sitk.GetArrayFromImage(drawn)[0].astype(bool)
    line, sample = map(round, drawn.GetOrigin()[:2])
    if roi.size > MAX_ROI_BOX:
        raise CaseError(
            "roi_too_large",
            f"The ROI of {files.mask} spans {_size(roi)}, above the limit of {MAX_ROI_BOX:,} in "
            "all. Outline the lesion alone.",
        )
    if len(roi) > 1 and not np.ptp(rf[sample:, line:][: len(roi), : roi.shape[1]], axis=0).any():
        raise CaseError(
            "blank_scan",
            f"{files.image} has no echo inside the ROI. Check that the mask belongs to this frame.",
        )
    return Frame(echoes, roi, (sample, line))


def _plane(arrays: list[Stored], path: Path, name: str, *, required: bool) -> np.ndarray:
    """The array of that name or else the only one, with its longer side first."""
    planes = [array for array in arrays if len(array.sides) > 1]
    named = [a for a in planes if a.name == name.strip("/") or a.short_name == name.lower()]
    unnamed = [array for array in planes if array.short_name not in ("rf", "mask")]
    found = named if named or required else unnamed
    if len(found) != 1:
        held = ", ".join(repr(array.name) for array in planes[:6]) or "no 2D array of numbers"
        option = "" if name == "mask" else ", or choose one with `rf_array`"
        raise CaseError(
            "several_arrays" if found else "array_not_found",
            f"{path} holds {held}{' and more' if planes[6:] else ''}. Save the one to use as a "
            f"top-level variable named {name!r}{option}.",
        )
    if len(found[0].sides) > 2:
        raise CaseError(
            "not_a_frame",
            f"{path} holds {' x '.join(map(str, found[0].sides))} values. Save one 2D frame of "
            "samples x lines.",
        )
    values = found[0].read(path)
    return np.ascontiguousarray(values if len(values) >= values.shape[1] else values.T)


def _stated_mhz(arrays: list[Stored], path: Path) -> float | None:
    stated = {float(a.read(path)) for a in arrays if not a.sides and a.short_name in RATE_NAMES}
    low, high = SAMPLING_MHZ
    rates = sorted(rate / 1e6 if rate >= low * 1e6 else rate for rate in stated)
    if not all(
        low <= rate <= high and math.isclose(rate, rates[0], rel_tol=1e-6) for rate in rates
    ):
        raise CaseError(
            "bad_sampling_rate",
            f"{path} gives its sampling rate as {' and '.join(f'{rate:g}' for rate in stated)}. "
            f"State one rate between {low:g} and {high:g} MHz, in Hz or in MHz.",
        )
    return rates[0] if rates else None


def _check_echoes(rf: np.ndarray, path: Path) -> None:
    samples, lines = rf.shape
    if samples < MIN_SAMPLES or lines < MIN_LINES:
        raise CaseError(
            "not_a_frame",
            f"{path} has {_size(rf)}. The maps need at least {MIN_SAMPLES} samples on each of "
            f"{MIN_LINES} lines: save a larger part of the frame.",
        )
    if samples == lines:
        raise CaseError(
            "depth_axis_unknown",
            f"{path} is square, and depth is taken to be the longer side. Save more samples than "
            "lines.",
        )
    if not abs(rf).max() < _MAX_AMPLITUDE:
        raise CaseError(
            "non_finite_voxels",
            f"{path} holds NaN, infinite or absurdly large values. Export it again, with 0 where "
            "there is no echo.",
        )


def _size(plane: np.ndarray) -> str:
    return f"{plane.shape[0]} samples x {plane.shape[1]} lines"
