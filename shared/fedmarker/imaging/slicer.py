"""3D Slicer's .seg.nrrd, whose header names each segment with its layer and label."""

from itertools import count, takewhile

import numpy as np
import SimpleITK as sitk  # noqa: N813


def segment_names(volume: sitk.Image) -> dict[int, str]:
    """Numbered from 1, in the file's order. Empty for any other kind of file."""
    keys = takewhile(volume.HasMetaDataKey, (f"Segment{index}_Name" for index in count()))
    return {number: volume.GetMetaData(key) for number, key in enumerate(keys, start=1)}


def segment_voxels(volume: sitk.Image, number: int) -> np.ndarray:
    def field(name: str, default: int) -> int:
        key = f"Segment{number - 1}_{name}"
        return int(volume.GetMetaData(key)) if volume.HasMetaDataKey(key) else default

    # Files from before Slicer 4.11 have no such fields, and a layer for each segment.
    layers = sitk.GetArrayViewFromImage(volume).reshape(*volume.GetSize()[::-1], -1)
    voxels: np.ndarray = layers[..., field("Layer", number - 1)] == field("LabelValue", 1)
    return voxels
