"""How a scan was made: from its DICOM header where it has one, and from its grid."""

from collections.abc import Sequence
from typing import NamedTuple

import pydicom
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.dicom.headers import frame_value
from fedmarker.imaging.dicom.series import choose_stack
from fedmarker.imaging.mask_formats import find_mask, read_drawing
from fedmarker.imaging.volumes import is_volume_file

_RECORDED = (
    ("", "Manufacturer"),
    ("", "ManufacturerModelName"),
    ("CTReconstructionSequence", "ConvolutionKernel"),
    ("CTXRayDetailsSequence", "KVP"),
    ("PixelMeasuresSequence", "SliceThickness"),
)
"""Each attribute, after the group that holds it in an enhanced file."""


class Protocol(NamedTuple):
    """Empty where it is not recorded."""

    manufacturer: str
    model: str
    kernel: str
    kvp: str
    thickness_mm: str
    slice_spacing_mm: str


def read_protocol(files: CaseFiles, image: sitk.Image) -> Protocol:
    recorded = [""] * len(_RECORDED) if is_volume_file(files.image) else _from_header(files)
    return Protocol._make([*recorded, _text(image.GetSpacing()[2])])


def _from_header(files: CaseFiles) -> list[str]:
    """Of the series that the mask was drawn on, since a folder may hold others."""
    drawing = read_drawing(find_mask(files.mask, files.mask_files()), files.roi)
    slices = choose_stack(files.image, files.image_files(), drawing).slices
    middle = slices[len(slices) // 2]
    file = pydicom.dcmread(middle.path, stop_before_pixels=True, force=True)
    values = []
    for group, keyword in _RECORDED:
        try:
            frames = file.get("PerFrameFunctionalGroupsSequence") if group else None
            frame = frames[middle.frame] if frames else None
            values.append(_text(frame_value(file, frame, group, keyword)))
        except Exception:  # pydicom raises whatever the damage causes; no study reads these
            values.append("")
    return values


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return " ".join(map(_text, value))
    return "" if value is None else str(value).strip()
