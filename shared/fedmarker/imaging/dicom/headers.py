"""What a DICOM file's header says, read without its pixels."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from sys import intern
from typing import Any

import pydicom
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import data_element_generator
from pydicom.tag import Tag
from pydicom.uid import ImplicitVRLittleEndian
from pydicom.values import convert_value

# Real exports break the standard's rules on lengths and characters in ways that do not matter
# here, and pydicom's warnings about them would print patients' details.
warnings.filterwarnings("ignore", module="pydicom")

_KEYWORDS = """SpecificCharacterSet ImageType SOPInstanceUID Modality SeriesDescription PatientID
    SeriesInstanceUID SeriesNumber AcquisitionNumber ImagePositionPatient ImageOrientationPatient
    FrameOfReferenceUID SamplesPerPixel Rows Columns PixelSpacing RescaleIntercept RescaleSlope
    NumberOfFrames SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"""
_NAMES = {int(Tag(keyword)): keyword for keyword in _KEYWORDS.split()}
_TAGS: list[Any] = list(_NAMES)
_LAST_TAG = int(Tag("RescaleSlope"))
_SYNTAX_TAG = int(Tag("TransferSyntaxUID"))
_FIRST_BYTES = 8192
_BARE_STARTS = (b"\x02\0", b"\x08\0", b"\0\x08")
"""The first group of a file without the preamble, as some planning systems write them."""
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
    description: str = ""


Fields = Dataset | dict[str, Any]


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM, or is too damaged to place."""
    try:
        with path.open("rb", buffering=0) as stream:
            block = stream.read(_FIRST_BYTES)
        file: Fields = _first_fields(block) or pydicom.dcmread(
            path, stop_before_pixels=True, specific_tags=_TAGS, force=block[:2] in _BARE_STARTS
        )
        modality, description = _text(file, "Modality"), _text(file, "SeriesDescription")
        return Header(
            path=path,
            patient_id=_text(file, "PatientID"),
            modality=modality,
            series=_text(file, "SeriesInstanceUID"),
            frame_of_reference=_text(file, "FrameOfReferenceUID"),
            label=intern(f"{_text(file, 'SeriesNumber')} {description}".strip()),
            slices=() if modality in _NOT_SCANS else placed_frames(path, file),
            description=description,
        )
    except Exception:  # pydicom raises whatever the damage happens to cause
        return None


def _first_fields(block: bytes) -> dict[str, Any] | None:
    """The fields of an ordinary file, from its first bytes and without the cost of a Dataset.

    None where that is not enough: several frames, a long header, or an unusual encoding.
    """
    if block[128:132] != b"DICM":
        return None
    stream = BytesIO(block)
    stream.seek(132)
    with suppress(Exception):  # a sequence can run past the block
        syntax = _elements(stream, False, [_SYNTAX_TAG], 0x0002FFFF)[_SYNTAX_TAG].rstrip(b"\0 ")
        stored = _elements(stream, syntax.decode() == ImplicitVRLittleEndian, _TAGS, _LAST_TAG)
        charset = stored.get(0x00080005, b"")
        fields = {_NAMES[tag]: _value(tag, raw, charset) for tag, raw in stored.items()}
        whole = "NumberOfFrames" not in fields or fields["Modality"] in _NOT_SCANS
        if whole and "SOPInstanceUID" in fields and stream.tell() < len(block):
            return fields
    return None


def _elements(stream: BytesIO, implicit: bool, tags: list[Any], last: int) -> dict[int, bytes]:
    found = data_element_generator(
        stream, implicit, True, lambda tag, *_: int(tag) > last, specific_tags=tags
    )
    return {int(each.tag): each.value for each in found if each.value and int(each.tag) in tags}


@lru_cache(maxsize=4096)
def _value(tag: int, raw: bytes, charset: bytes) -> Any:
    """Cached, since the files of a series differ in little but their UID and position."""
    kind = dictionary_VR(tag)
    if kind == "UI":
        return raw.rstrip(b"\0 ").decode("latin-1")
    if kind == "DS":
        numbers = tuple(map(float, raw.rstrip(b"\0 ").split(b"\\")))
        return numbers if len(numbers) > 1 else numbers[0]
    element = RawDataElement(Tag(tag), kind, len(raw), raw, 0, False, True)
    encodings = convert_encodings(charset.decode().rstrip("\0 ").split("\\"))
    return convert_value(kind, element, encodings)


def _text(file: Fields, keyword: str) -> str:
    value = file.get(keyword)
    return "" if value is None else str(value).strip()


def frame_value(file: Fields, frame: Dataset | None, group: str, keyword: str) -> Any:
    """From a multi-frame file's own or shared functional group, or else from the file itself."""
    if frame is not None:
        for holder in (frame, *(file.get("SharedFunctionalGroupsSequence") or ())):
            for item in holder.get(group) or ():
                if keyword in item:
                    return item.get(keyword)
    return file.get(keyword)


def placed_frames(path: Path, file: Fields) -> tuple[Slice, ...]:
    if "LOCALIZER" in (file.get("ImageType") or ()) or file.get("SamplesPerPixel") != 1:
        return ()
    frames = file.get("PerFrameFunctionalGroupsSequence") or [None]
    slices = (_slice(path, file, index, frame) for index, frame in enumerate(frames))
    return tuple(filter(None, slices))


def _slice(path: Path, file: Fields, index: int, frame: Dataset | None) -> Slice | None:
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
        shape=(int(file.get("Rows", "")), int(file.get("Columns", ""))),
        slope=float(value("PixelValueTransformation", "RescaleSlope") or 1),
        intercept=float(value("PixelValueTransformation", "RescaleIntercept") or 0),
        acquisition="/".join(str(part) for part in acquisition if part is not None),
    )
