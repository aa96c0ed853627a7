"""A NIfTI file's voxels, with ITK's geometry and pixel type.

ITK's own reader silently puts zeros in place of NaN and of the missing end of a file.
"""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from isal import igzip
from nibabel.nifti1 import Nifti1Header

from fedmarker.imaging.grids import is_square
from fedmarker.imaging.voxels import Voxels


class Nifti:
    def __init__(self, path: Path, itk: sitk.ImageFileReader) -> None:
        """`itk` has read the header."""
        self._path, self._itk = path, itk
        with self._open() as stream:
            block = stream.read(Nifti1Header.sizeof_hdr)
        self._header: Any = Nifti1Header(block, check=False)  # type: ignore[no-untyped-call]
        self._pixel_type = self._header.get_data_dtype().newbyteorder("=")
        self._scaled = self._header.get_slope_inter() not in ((1, 0), (None, None))
        if self._scaled and self._pixel_type != np.float64:
            self._pixel_type = np.dtype(np.float32)

    def sform_steps(self) -> np.ndarray | None:
        return self._sform()[:, :3] if self._header["sform_code"] > 0 else None

    def voxels(self) -> Voxels:
        frame = self._placed(sitk.Image(1, 1, 1, sitk.sitkUInt8))
        return Voxels(self._read(), frame)

    def _open(self) -> Any:
        opener: Any = igzip.open if self._path.suffix.lower() == ".gz" else open
        return opener(self._path, "rb")

    def _read(self) -> np.ndarray:
        voxels = np.zeros(self._itk.GetSize()[2::-1], self._pixel_type)
        stored_type = self._header.get_data_dtype()
        slope, intercept = np.array(self._header.get_slope_inter(), np.float64)
        blank = bytes(voxels[0].size * stored_type.itemsize)
        with self._open() as stream:
            stream.seek(max(self._header.get_data_offset(), Nifti1Header.single_vox_offset))
            for plane in voxels:  # a plane at a time, so that no second copy is held
                block = stream.read(len(blank))
                stored = np.frombuffer(block, stored_type, plane.size).reshape(plane.shape)
                if self._scaled:
                    plane[:] = stored * slope + intercept
                elif block != blank:  # most of a mask then takes no memory
                    plane[:] = stored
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
