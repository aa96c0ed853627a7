"""A NIfTI file's voxels, with ITK's geometry and pixel type.

ITK's own reader silently puts zeros in place of NaN and of the missing end of a file.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from imagecodecs import DeflateError, gzip_decode
from isal import igzip
from nibabel.nifti1 import Nifti1Header

from fedmarker.imaging.grids import is_square
from fedmarker.imaging.voxels import Voxels

_FIRST_BYTE = Nifti1Header.single_vox_offset
_SPARSE = 50
"""A file that is compressed by this factor is mostly runs of one value, as a mask is."""


class Nifti:
    def __init__(self, path: Path, itk: sitk.ImageFileReader) -> None:
        """`itk` has read the header."""
        self._path, self._itk = path, itk
        with self._open() as stream:
            block = stream.read(Nifti1Header.sizeof_hdr)
        header: Any = Nifti1Header(block, check=False)  # type: ignore[no-untyped-call]
        self._header = header
        self._offset = max(header.get_data_offset(), _FIRST_BYTE)
        self._pixel_type = header.get_data_dtype().newbyteorder("=")
        self._scaled = header.get_slope_inter() not in ((1, 0), (None, None))
        if self._scaled and self._pixel_type != np.float64:
            self._pixel_type = np.dtype(np.float32)

    def sform_steps(self) -> np.ndarray | None:
        return self._sform()[:, :3] if self._header["sform_code"] > 0 else None

    def voxels(self) -> Voxels:
        frame = self._placed(sitk.Image(1, 1, 1, sitk.sitkUInt8))
        sparse = self._read_sparse()
        return Voxels(self._read() if sparse is None else sparse, frame)

    def _open(self) -> Any:
        opener: Any = igzip.open if self._path.suffix.lower() == ".gz" else open
        return opener(self._path, "rb")

    def _read_sparse(self) -> np.ndarray | None:
        """libdeflate expands long runs three times as fast. What it cannot take is `_read`'s."""
        shape, stored_type = self._itk.GetSize()[2::-1], self._header.get_data_dtype()
        size = self._offset + math.prod(shape) * stored_type.itemsize
        plain = not self._scaled and stored_type.isnative and self._offset == _FIRST_BYTE
        if not plain or self._path.stat().st_size * _SPARSE > size:
            return None
        try:
            content = gzip_decode(self._path.read_bytes(), out=np.empty(size, np.uint8).data)
        except DeflateError:
            return None
        if len(content) != size:
            return None
        return np.frombuffer(content, self._pixel_type, offset=self._offset).reshape(shape)

    def _read(self) -> np.ndarray:
        voxels = np.empty(self._itk.GetSize()[2::-1], self._pixel_type)
        stored_type = self._header.get_data_dtype()
        slope, intercept = np.array(self._header.get_slope_inter(), np.float64)
        with self._open() as stream:
            stream.seek(self._offset)
            for plane in voxels:  # a plane at a time, so that no second copy is held
                block = stream.read(plane.size * stored_type.itemsize)
                stored = np.frombuffer(block, stored_type, plane.size).reshape(plane.shape)
                plane[:] = stored * slope + intercept if self._scaled else stored
            stream.read(1)  # gzip verifies its checksum on reaching the end
        return voxels

    def _sform(self) -> np.ndarray:
        in_lps: np.ndarray = self._header.get_sform()[:3] * [[-1], [-1], [1]]
        return in_lps

    def _placed(self, volume: sitk.Image) -> sitk.Image:
        itk, steps = self._itk, self.sform_steps()
        spacing, origin = np.array(itk.GetSpacing()[:3]), np.array(itk.GetOrigin()[:3])
        direction = np.reshape(itk.GetDirection(), (itk.GetDimension(), -1))[:3, :3]
        if steps is not None and not is_square(steps):
            spacing, origin = np.linalg.norm(steps, axis=0), self._sform()[:, 3]
            direction = steps / spacing
        volume.SetSpacing(spacing.tolist())
        volume.SetOrigin(origin.tolist())
        volume.SetDirection(direction.ravel().tolist())
        return volume
