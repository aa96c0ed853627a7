"""3D Slicer's .seg.nrrd, whose header names each segment with its layer and label."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.drawing import choose_named
from fedmarker.imaging.masks import binary_part


def segment_names(volume: sitk.Image) -> dict[int, str]:
    """By label, or from 1 in the file's order where labels repeat. Empty for any other file."""
    keys = takewhile(volume.HasMetaDataKey, (f"Segment{index}_Name" for index in count()))
    names = [volume.GetMetaData(key) for key in keys]
    labels = [_field(volume, index, "LabelValue", 1) for index in range(len(names))]
    numbers = labels if len(set(labels)) == len(labels) else count(1)
    return dict(zip(numbers, names, strict=False))


def select_segment(volume: sitk.Image, roi: str | None, path: Path) -> sitk.Image:
    names = segment_names(volume)
    number = choose_named(names, roi, path)
    index = list(names).index(number)
    layer, label = _field(volume, index, "Layer", index), _field(volume, index, "LabelValue", 1)
    layers = sitk.GetArrayViewFromImage(volume).reshape(*volume.GetSize()[::-1], -1)
    if layer not in range(layers.shape[-1]) or label < 1:
        raise CaseError(
            "unreadable_file",
            f"The header of {path} names a layer or label that it lacks. Save it again in Slicer.",
        )
    voxels = layers[..., layer] == label
    if not voxels.any():
        raise CaseError(
            "empty_mask",
            f"Segment {names[number]!r} of {path} is empty. Draw it, or choose another.",
        )
    return binary_part(voxels, np.zeros(3), volume, path)


def _field(volume: sitk.Image, index: int, name: str, default: int) -> int:
    """-1 if it is no number. Files from before Slicer 4.11 have none, and a layer a segment."""
    key = f"Segment{index}_{name}"
    text = volume.GetMetaData(key).strip() if volume.HasMetaDataKey(key) else str(default)
    return int(text) if text.isdecimal() else -1
