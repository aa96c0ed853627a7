"""Open an RTSTRUCT or a SEG."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset

from fedmarker.errors import CaseError
from fedmarker.imaging.dicom.rtstruct import read_contours, roi_names
from fedmarker.imaging.dicom.seg import read_segment, segment_names
from fedmarker.imaging.drawing import Drawing

MASK_MODALITIES = ("RTSTRUCT", "SEG")


@contextmanager
def _opened(path: Path) -> Iterator[Dataset]:
    try:
        file = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        # pydicom would return the contours that come before a cut, without a word.
        contours = file.get_item("ROIContourSequence", keep_deferred=True)
        if isinstance(contours, RawDataElement) and len(contours.value or b"") < contours.length:
            raise EOFError
        yield file
    except (CaseError, MemoryError):
        raise
    except Exception as error:  # pydicom raises whatever the damage happens to cause
        raise CaseError(
            "unreadable_file", f"The mask {path} is damaged or incomplete. Export it again."
        ) from error


def structure_names(path: Path) -> dict[int, str]:
    with _opened(path) as file:
        return roi_names(file) if file.Modality == "RTSTRUCT" else segment_names(file)


def read_structure(path: Path, roi: str | None) -> Drawing:
    with _opened(path) as file:
        return (read_contours if file.Modality == "RTSTRUCT" else read_segment)(path, file, roi)
