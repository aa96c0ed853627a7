"""Stored pixel values, whatever the transfer syntax."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK as sitk  # noqa: N813
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels.decoders.base import get_decoder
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


def read_frames(path: Path, indices: Sequence[int]) -> Iterator[np.ndarray]:
    try:
        file = pydicom.dcmread(path, specific_tags=_TAGS)
        syntax = file.file_meta.TransferSyntaxUID
        if syntax.is_compressed:
            frames = _decompress(file, syntax).reshape(-1, file.Rows, file.Columns)
            yield from (frames[index] for index in indices)
        else:
            decoded = get_decoder(syntax).iter_array(file, indices=indices, raw=True)
            yield from (frame for frame, _ in decoded)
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
    for path, group in groupby(by_file, lambda index: slices[index].path):
        indices = list(group)
        yield from zip(indices, read_frames(path, [slices[i].frame for i in indices]), strict=True)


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
            decoded = sitk.ReadImage(str(copy), imageIO="GDCMImageIO")
    return np.asarray(sitk.GetArrayFromImage(decoded))
