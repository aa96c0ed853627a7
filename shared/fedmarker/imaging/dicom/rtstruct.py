"""RTSTRUCT contours as voxels. A voxel is inside if an odd number of outlines surround its centre.

That one rule keeps holes, whether they are nested contours, XOR contours or keyholes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from pydicom.dataset import Dataset

from fedmarker.errors import CaseError
from fedmarker.imaging.drawing import Drawing, References, choose_named
from fedmarker.imaging.grids import Grid
from fedmarker.imaging.masks import OutsideError, binary_part

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_ON_SLICE = 0.2
"""As a share of the gap between slices, like the next two."""
_SAME_PLANE = 0.05
_TIE = 0.01
"""A slice halfway between two contours takes the upper one."""


@dataclass(frozen=True)
class Contours(Drawing):
    path: Path
    outlines: Sequence[np.ndarray]
    references: References = field(default_factory=References)

    def points(self) -> np.ndarray:
        return np.concatenate(self.outlines)

    def on(self, scan: sitk.Image) -> sitk.Image:
        grid = Grid.of(scan)
        outlines = [grid.indices(outline) for outline in self.outlines]
        if any(np.ptp(outline[:, 2]) > 2 * _ON_SLICE for outline in outlines):
            raise CaseError(
                "mask_of_other_scan",
                f"The contours of {self.path} cross this scan's slices. Give the series that they "
                "were drawn on.",
            )
        points = np.concatenate(outlines)
        # An outline may run just beyond the image's edge, round the outermost voxels.
        margin = np.array([1, 1, 0.5])
        if (points < -margin).any() or (points > grid.size - 1 + margin).any():
            raise OutsideError(self.path, self.points(), grid)
        heights = np.array([outline[:, 2].mean() for outline in outlines])
        reach = np.array([0, 0, _thickness(heights) / 2])
        start = np.floor(points.min(axis=0) - reach).clip(0).astype(int)
        stop = np.minimum(np.ceil(points.max(axis=0) + reach) + 1, grid.size).astype(int)
        voxels = np.zeros((stop - start)[::-1], bool)
        for index, plane in enumerate(voxels):
            distances = np.abs(heights - (start[2] + index + _TIE))
            if distances.min() <= reach[2]:
                own = np.flatnonzero(np.abs(heights - heights[distances.argmin()]) < _SAME_PLANE)
                plane[:] = _fill([outlines[i][:, :2] - start[:2] for i in own], plane.shape)
        return binary_part(voxels, start, scan, self.path)


def _thickness(heights: np.ndarray) -> float:
    """In slices. Contours from another reconstruction stand for slabs as thick as its slices."""
    gaps = np.diff(np.sort(heights))
    gaps = gaps[gaps > _SAME_PLANE]
    if not gaps.size:
        return 1
    between = np.abs(heights - heights.round()).max() > _ON_SLICE
    regular = np.count_nonzero(gaps < gaps.min() + _ON_SLICE) > max(1, len(gaps) / 2)
    return (
        max(1, float(np.median(gaps[gaps < gaps.min() + _ON_SLICE]))) if between or regular else 1
    )


def _fill(outlines: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    starts = np.concatenate(outlines)
    ends = np.concatenate([np.roll(outline, -1, axis=0) for outline in outlines])
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((starts[:, 1] <= rows) != (ends[:, 1] <= rows))
    (x0, y0), (x1, y1) = starts[edge].T, ends[edge].T
    crossings = np.zeros((shape[0], shape[1] + 1), np.int32)
    column = np.ceil(x0 + (row - y0) / (y1 - y0) * (x1 - x0)).clip(0, shape[1]).astype(int)
    np.add.at(crossings, (row, column), 1)
    inside: np.ndarray = crossings.cumsum(axis=1)[:, :-1] % 2 == 1
    return inside


def _text(contour: Dataset) -> bytes:
    """The numbers as they are stored: pydicom would make an object of each."""
    stored = contour.get_item("ContourData", keep_deferred=True)
    return b"" if stored is None else (stored.value or b"").strip(b"\0 ")


def _closed_contours(file: Dataset) -> dict[int, list[Dataset]]:
    contours: dict[int, list[Dataset]] = {}
    for item in file.get("ROIContourSequence") or ():
        for contour in item.get("ContourSequence") or ():
            if contour.get("ContourGeometricType") in _CLOSED and _text(contour):
                contours.setdefault(int(item.ReferencedROINumber), []).append(contour)
    return contours


def roi_names(file: Dataset) -> dict[int, str]:
    """Of those that enclose something: not of markers, nor of empty ones."""
    drawn = _closed_contours(file)
    named = {int(r.ROINumber): str(r.get("ROIName") or "") for r in file.StructureSetROISequence}
    return {number: name for number, name in named.items() if number in drawn}


def read_contours(path: Path, file: Dataset, roi: str | None) -> Contours:
    number = choose_named(roi_names(file), roi, path)
    contours = _closed_contours(file)[number]
    described = next(r for r in file.StructureSetROISequence if int(r.ROINumber) == number)
    references = References(
        images=frozenset(
            str(image.get("ReferencedSOPInstanceUID"))
            for contour in contours
            for image in contour.get("ContourImageSequence") or ()
        ),
        series=frozenset(
            str(series.get("SeriesInstanceUID"))
            for frame in file.get("ReferencedFrameOfReferenceSequence") or ()
            for study in frame.get("RTReferencedStudySequence") or ()
            for series in study.get("RTReferencedSeriesSequence") or ()
        ),
        frame_of_reference=str(described.get("ReferencedFrameOfReferenceUID") or "") or None,
    )
    stored = dict.fromkeys(map(_text, contours))  # a contour that is stored twice counts once
    outlines = [np.array(text.split(b"\\"), float).reshape(-1, 3) for text in stored]
    if not all(np.isfinite(outline).all() for outline in outlines):
        raise ValueError("a contour is not finite")
    return Contours(path, outlines, references)
