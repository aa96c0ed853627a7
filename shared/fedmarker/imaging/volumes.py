"""Read one NIfTI, NRRD or MHA file as a 3D volume, or say why it cannot be trusted."""

import math
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from isal import isal_zlib
from nibabel.spatialimages import HeaderDataError

from fedmarker.errors import CaseError
from fedmarker.imaging.nifti import Nifti
from fedmarker.imaging.voxels import Voxels

MAX_VOXELS = 2**30
"""512 x 512 x 4096, about twice a whole-body CT in thin slices."""

_READERS = {
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".mha": "MetaImageIO",
}
_DAMAGE: Any = (RuntimeError, OSError, EOFError, ValueError, isal_zlib.error, HeaderDataError)
_ITK_IO = threading.Lock()  # ITK's format libraries keep global state

# ITK then squares up skewed NIfTI axes instead of refusing them. A true shear is put back here.
os.environ["ITK_NIFTI_SFORM_PERMISSIVE"] = "1"
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_READERS)) and not path.is_dir()


def read_volume(path: Path) -> sitk.Image:
    return read_voxels(path).image()


def read_voxels(path: Path, *, segments: bool = False) -> Voxels:
    """Its axes may be sheared. With `segments`, a Slicer segmentation may have several layers."""
    with _reading(path, segments=segments) as reader:
        if reader.GetImageIO() == _READERS[".nii"]:
            return _read_nifti(path, reader)
        if reader.GetImageIO() == _READERS[".mha"]:
            _verify_mha_checksum(path, math.prod(reader.GetSize()))
        with _ITK_IO:
            volume: sitk.Image = reader.Execute()
        if volume.GetDimension() > 3:
            volume = volume[:, :, :, 0]
        _require_spanning(path, np.reshape(volume.GetDirection(), (3, 3)))
        return Voxels.of(volume)


@contextmanager
def _reading(path: Path, *, segments: bool) -> Iterator[sitk.ImageFileReader]:
    """A reader whose header has passed the checks. Damage found within becomes a CaseError."""
    suffix = next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise CaseError(
            "unsupported_format",
            f"{path} is not in a supported format. Save it as one of {', '.join(_READERS)}.",
        )
    reader = sitk.ImageFileReader()
    reader.SetImageIO(_READERS[suffix])
    reader.SetFileName(str(path))
    try:
        if suffix == ".mha":
            _verify_mha_dimensions(path)
        with _ITK_IO:
            reader.ReadImageInformation()
        _check_header(path, reader, layered=segments and reader.HasMetaDataKey("Segment0_Name"))
        yield reader
    except _DAMAGE as error:
        raise CaseError(
            "unreadable_file",
            f"{path} is damaged, cut short or not a {suffix} file. Export or copy it again.",
        ) from error


def check_size(path: Path, size: Sequence[int]) -> None:
    if math.prod(size) > MAX_VOXELS:
        raise CaseError(
            "volume_too_large",
            f"{path} has {' x '.join(map(str, size))} voxels, above the limit of {MAX_VOXELS:,}. "
            "Crop it to the region around the ROI.",
        )


def _check_header(path: Path, header: sitk.ImageFileReader, *, layered: bool) -> None:
    size = header.GetSize()
    shown = " x ".join(map(str, size))
    layers = header.GetNumberOfComponents()
    check_size(path, size if layers == 1 else (*size, layers))
    if len(size) < 3 or size[3:] not in ((), (1,)) or (layers != 1 and not layered):
        raise CaseError(
            "not_a_volume",
            f"{path} has {shown} voxels of {layers} value(s) each. "
            "Save one 3D volume with one value per voxel: a single phase, channel or layer.",
        )


def _require_spanning(path: Path, steps: np.ndarray) -> None:
    """No gantry tilts by 60 degrees."""
    if not abs(np.linalg.det(steps)) > 0.5 * np.linalg.norm(steps, axis=0).prod():
        raise CaseError(
            "sheared_grid",
            f"The axes of {path} are missing or nearly parallel. Convert it again from DICOM.",
        )


def _read_nifti(path: Path, header: sitk.ImageFileReader) -> Voxels:
    nifti = Nifti(path, header)
    if (steps := nifti.sform_steps()) is not None:
        _require_spanning(path, steps)
    return nifti.voxels()


def _verify_mha_dimensions(path: Path) -> None:
    """ITK overruns a buffer, and ends the process, when an MHA header declares over ten."""
    with path.open("rb") as file:
        if not re.search(rb"NDims[ \t]*=[ \t]*[1-9]\s", file.read(65536)):
            raise ValueError


def _verify_mha_checksum(path: Path, voxel_count: int) -> None:
    """ITK returns garbage, without an error, when an MHA file's compressed data are damaged."""
    header, _, rest = path.read_bytes().partition(b"ElementDataFile")
    if b"compresseddata=true" in header.lower().replace(b" ", b""):
        stream = isal_zlib.decompressobj()
        stream.decompress(rest.partition(b"\n")[2], 8 * voxel_count + 1)
        if not stream.eof:
            raise EOFError
