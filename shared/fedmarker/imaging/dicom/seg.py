"""A DICOM SEG's segment as voxels. Each frame is placed by its own position."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from pydicom.dataset import Dataset

from fedmarker.errors import CaseError
from fedmarker.imaging.dicom.headers import Slice, frame_value, placed_frames
from fedmarker.imaging.dicom.pixels import read_slices
from fedmarker.imaging.dicom.stacks import SAME_PLACE_MM, is_placeable, slice_axes
from fedmarker.imaging.drawing import Drawing, References, choose_named
from fedmarker.imaging.masks import (
    NoVoxelError,
    binary_part,
    place_on_scan,
    require_inside,
    to_indices,
    voxel_points,
)
from fedmarker.imaging.volumes import check_size

_ON_SLICE = 0.2
"""As a share of the gap between slices."""


@dataclass(frozen=True)
class Segment(Drawing):
    path: Path
    frames: Sequence[sitk.Image]
    """Each one slice, as thick as the gap between frames."""
    references: References = field(default_factory=References)

    def points(self) -> np.ndarray:
        return np.concatenate([voxel_points(frame) for frame in self.frames])

    def on(self, scan: sitk.Image) -> sitk.Image:
        require_inside(self.frames, scan, self.path)
        heights = to_indices(self.points(), scan)[:, 2]
        on_slices = np.abs(heights - heights.round()).max() < _ON_SLICE
        parts = []
        for frame in self.frames:
            slab = sitk.Image(frame)
            if on_slices and frame.GetSpacing()[2] < 2 * scan.GetSpacing()[2] - SAME_PLACE_MM:
                # Slices may be thicker than their gap, and overlap.
                slab.SetSpacing((*frame.GetSpacing()[:2], scan.GetSpacing()[2]))
            with suppress(NoVoxelError):  # a frame can fall between a coarser scan's slices
                parts.append(place_on_scan(slab, scan, self.path))
        start = np.min([[s.start for s in box] for _, box in parts] or [[0] * 3], axis=0)
        stop = np.max([[s.stop for s in box] for _, box in parts] or [[1] * 3], axis=0)
        voxels = np.zeros(stop - start, bool)
        for part, box in parts:
            within = (slice(s.start - at, s.stop - at) for s, at in zip(box, start, strict=True))
            voxels[tuple(within)] |= part
        return binary_part(voxels, start[::-1], scan, self.path)


def segment_names(file: Dataset) -> dict[int, str]:
    """A label map's background is no segment."""
    segments = (s for s in file.SegmentSequence if s.SegmentNumber != 0)
    return {int(s.SegmentNumber): str(s.get("SegmentLabel") or "") for s in segments}


def read_segment(path: Path, file: Dataset, roi: str | None) -> Segment:
    number = choose_named(segment_names(file), roi, path)
    groups, label_map = file.PerFrameFunctionalGroupsSequence, file.SegmentationType == "LABELMAP"
    every = placed_frames(path, file)
    if not len(every) == len(groups) == file.NumberOfFrames or not all(map(is_placeable, every)):
        raise ValueError("a frame has no position")
    keys = ("SegmentIdentificationSequence", "ReferencedSegmentNumber")
    own = [s for s in every if label_map or frame_value(file, groups[s.frame], *keys) == number]
    check_size(path, (file.Columns, file.Rows, len(own)))
    half = int(file.get("MaximumFractionalValue") or 1) / 2
    thickness, frames, sources = _thickness(file, every), [], set()
    for index, stored in read_slices(own):
        drawn = stored == number if label_map else stored > half
        if drawn.any():
            frames.append(binary_part(drawn[None], np.zeros(3), _grid(own[index], thickness), path))
            sources |= {
                str(image.get("ReferencedSOPInstanceUID"))
                for derived in groups[own[index].frame].get("DerivationImageSequence") or ()
                for image in derived.get("SourceImageSequence") or ()
            }
    if not frames:
        raise CaseError("empty_mask", f"Segment {number} of {path} is empty. Export it again.")
    series = (str(s.get("SeriesInstanceUID")) for s in file.get("ReferencedSeriesSequence") or ())
    space = str(file.get("FrameOfReferenceUID") or "") or None
    return Segment(path, frames, References(frozenset(sources), frozenset(series), space))


def _thickness(file: Dataset, frames: Sequence[Slice]) -> float:
    """The gap between frames, which the positions alone cannot give if empty ones are omitted."""
    first = file.PerFrameFunctionalGroupsSequence[0]
    keys = ("SpacingBetweenSlices", "SliceThickness")
    stated = [abs(float(frame_value(file, first, "PixelMeasuresSequence", k) or 0)) for k in keys]
    heights = np.sort([np.dot(each.position, slice_axes(each)[:, 2]) for each in frames])
    gaps = np.diff(heights)
    return float(min([*gaps[gaps > SAME_PLACE_MM], next(filter(None, stated), 1.0)]))


def _grid(frame: Slice, thickness: float) -> sitk.Image:
    grid = sitk.Image(1, 1, 1, sitk.sitkUInt8)
    grid.SetOrigin(frame.position)
    grid.SetSpacing((*frame.spacing[::-1], thickness))
    grid.SetDirection(slice_axes(frame).ravel().tolist())
    return grid
