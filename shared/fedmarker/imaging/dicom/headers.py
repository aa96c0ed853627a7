"""What a DICOM file's header says, read without its pixels."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom.dataset import Dataset
from pydicom.tag import Tag

# Real exports break the standard's rules on lengths and characters in ways that do not matter
# here, and pydicom's warnings about them would print patients' details.
warnings.filterwarnings("ignore", module="pydicom")

_KEYWORDS = """SpecificCharacterSet ImageType SOPInstanceUID Modality SeriesDescription PatientID
    SeriesInstanceUID SeriesNumber AcquisitionNumber ImagePositionPatient ImageOrientationPatient
    FrameOfReferenceUID SamplesPerPixel Rows Columns PixelSpacing RescaleIntercept RescaleSlope
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"""
_TAGS = [Tag(keyword) for keyword in _KEYWORDS.split()]
_NOT_SCANS = frozenset({"SEG", "RTSTRUCT", "RTDOSE", "RTIMAGE", "RTPLAN", "SR", "OT", "PR", "REG"})


@dataclass(frozen=True, slots=True)
class Slice:
    path: Path
    frame: int
    uid: str
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    """The direction along a row, then down a column."""
    spacing: tuple[float, ...]
    """Between rows, then between columns."""
    shape: tuple[int, int]
    slope: float
    intercept: float
    acquisition: str


@dataclass(frozen=True, slots=True)
class Header:
    path: Path
    patient_id: str
    modality: str
    series: str
    frame_of_reference: str
    label: str
    """The series as people know it: its number and description."""
    slices: tuple[Slice, ...]
    """Empty for scouts, screenshots, reports, plans and masks."""


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM, or is too damaged to place."""
    try:
        file = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_TAGS)
        modality = _text(file, "Modality")
        return Header(
            path=path,
            patient_id=_text(file, "PatientID"),
            modality=modality,
            series=_text(file, "SeriesInstanceUID"),
            frame_of_reference=_text(file, "FrameOfReferenceUID"),
            label=f"{_text(file, 'SeriesNumber')} {_text(file, 'SeriesDescription')}".strip(),
            slices=() if modality in _NOT_SCANS else placed_frames(path, file),
        )
    except Exception:  # pydicom raises whatever the damage happens to cause
        return None


def _text(file: Dataset, keyword: str) -> str:
    value = file.get(keyword)
    return "" if value is None else str(value).strip()


def frame_value(file: Dataset, frame: Dataset | None, group: str, keyword: str) -> Any:
    """From a multi-frame file's own or shared functional group, or else from the file itself."""
    if frame is not None:
        for holder in (frame, *(file.get("SharedFunctionalGroupsSequence") or ())):
            for item in holder.get(group) or ():
                if keyword in item:
                    return item.get(keyword)
    return file.get(keyword)


def placed_frames(path: Path, file: Dataset) -> tuple[Slice, ...]:
    if "LOCALIZER" in (file.get("ImageType") or ()) or file.get("SamplesPerPixel") != 1:
        return ()
    frames = file.get("PerFrameFunctionalGroupsSequence") or [None]
    slices = (_slice(path, file, index, frame) for index, frame in enumerate(frames))
    return tuple(filter(None, slices))


def _slice(path: Path, file: Dataset, index: int, frame: Dataset | None) -> Slice | None:
    def value(group: str, keyword: str) -> Any:
        return frame_value(file, frame, f"{group}Sequence", keyword)

    position = value("PlanePosition", "ImagePositionPatient") or ()
    orientation = value("PlaneOrientation", "ImageOrientationPatient") or ()
    spacing = value("PixelMeasures", "PixelSpacing") or ()
    if (len(position), len(orientation), len(spacing)) != (3, 6, 2):
        return None
    keys = ("AcquisitionNumber", "TemporalPositionIndex", "StackID")
    acquisition = (value("FrameContent", key) for key in keys[: 1 if frame is None else None])
    return Slice(
        path=path,
        frame=index,
        uid=_text(file, "SOPInstanceUID"),
        position=tuple(map(float, position)),
        orientation=tuple(map(float, orientation)),
        spacing=tuple(map(float, spacing)),
        shape=(file.Rows, file.Columns),
        slope=float(value("PixelValueTransformation", "RescaleSlope") or 1),
        intercept=float(value("PixelValueTransformation", "RescaleIntercept") or 0),
        acquisition="/".join(str(part) for part in acquisition if part is not None),
    )
