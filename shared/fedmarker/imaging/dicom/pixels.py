"""Stored pixel values, whatever the transfer syntax."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK as sitk  # noqa: N813
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels import get_decoder
from pydicom.uid import (
    UID,
    MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    generate_uid,
)

from fedmarker.errors import CaseError
from fedmarker.imaging.dicom.headers import Slice
from fedmarker.imaging.volumes import ITK_IO

_PIXEL_MODULE = """Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation
    BitsAllocated BitsStored HighBit PixelRepresentation PixelData"""
_TAGS = [pydicom.tag.Tag(keyword) for keyword in _PIXEL_MODULE.split()]


def read_frames(path: Path) -> np.ndarray:
    """Frames x rows x columns."""
    try:
        file = pydicom.dcmread(path, specific_tags=_TAGS)
        syntax = file.file_meta.TransferSyntaxUID
        stored = _decompress(file, syntax) if syntax.is_compressed else _view(file, syntax)
        return stored.reshape(int(file.get("NumberOfFrames") or 1), file.Rows, file.Columns)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise whatever the damage happens to cause
        raise CaseError(
            "unreadable_file",
            f"The pixels of {path} are damaged, cut short or in an encoding that cannot be read. "
            "Export the series again, uncompressed.",
        ) from error


def read_slices(slices: Sequence[Slice]) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's index and stored values. A file is decoded once, whatever its frames' order."""
    by_file = sorted(range(len(slices)), key=lambda index: str(slices[index].path))
    for path, indices in groupby(by_file, lambda index: slices[index].path):
        frames = read_frames(path)
        for index in indices:
            if slices[index].frame >= len(frames):
                raise CaseError("unreadable_file", f"{path} lacks frames. Export it again.")
            yield index, frames[slices[index].frame]


def _view(file: Dataset, syntax: UID) -> np.ndarray:
    stored: np.ndarray = get_decoder(syntax).as_array(file, raw=True)[0]
    return stored


def _decompress(file: Dataset, syntax: UID) -> np.ndarray:
    """With SimpleITK's decoders, on a copy of the pixels alone, so that it cannot rescale them."""
    bare = Dataset()
    for tag in _TAGS:
        if tag in file:
            bare.add(file[tag])
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = generate_uid()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = syntax
    with TemporaryDirectory() as folder:
        bare.save_as(copy := Path(folder, "pixels.dcm"), enforce_file_format=True)
        with ITK_IO:
            return sitk.GetArrayFromImage(sitk.ReadImage(str(copy), imageIO="GDCMImageIO"))
