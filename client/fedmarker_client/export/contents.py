"""A patient's scans and masks, and how a volume is known for one or the other."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedmarker.imaging import slicer
from fedmarker.imaging.dicom.stacks import Stack
from fedmarker.imaging.dicom.structures import structure_names
from fedmarker.imaging.masks import MAX_LABELS, bounding_box
from fedmarker.imaging.volumes import is_volume_file, read_voxels
from fedmarker_client.export.names import words

MASK_WORDS = frozenset({"mask", "masks", "seg", "segmentation", "label", "labels", "labelmap"})
_SCAN_WORDS = frozenset({"image", "img", "scan"})


@dataclass(frozen=True, eq=False)
class Scan:
    path: Path
    """What goes into the table: a volume, a folder, a DICOM file or a list of them."""
    name: str
    """What a phase's pattern is matched against."""
    stack: Stack | None = None


@dataclass(frozen=True, eq=False)
class Mask:
    path: Path
    name: str
    rois: Mapping[int, str]
    """By number. A plain label has no name, and a binary mask has no entry."""


def identify(path: Path, name: str) -> Scan | Mask:
    """`path` is a volume, an RTSTRUCT or a SEG. Raises CaseError if it cannot be read."""
    if not is_volume_file(path):
        return Mask(path, name, structure_names(path))
    volume = read_voxels(path, segments=True)
    if segments := slicer.segment_names(volume.frame):
        return Mask(path, name, segments)
    labels = _labels(volume.array)
    if labels is not None:
        return Mask(path, name, dict.fromkeys(labels, ""))
    # A probability map or a masked image must not pass for the scan.
    said = set(words(path.name))
    return (
        Mask(path, name, {}) if said & MASK_WORDS and not said & _SCAN_WORDS else Scan(path, name)
    )


def _labels(voxels: np.ndarray) -> list[int] | None:
    """None for a scan, and empty for a binary mask."""
    if len(np.unique(voxels[len(voxels) // 2])) > MAX_LABELS + 1:
        return None
    drawn = voxels[bounding_box(voxels) or ()]
    values = np.unique(drawn[drawn != 0])
    if len(values) <= 1:
        return []
    if len(values) > MAX_LABELS or values[0] < 0 or (values % 1).any():
        return None
    # Labels come in patches, whereas most neighbours differ in a scan of few grey levels.
    left, right = drawn[..., :-1], drawn[..., 1:]
    inside = (left != 0) & (right != 0)
    changes = np.count_nonzero(inside & (left != right))
    return None if changes > np.count_nonzero(inside) / 2 else [int(value) for value in values]
