"""Loading a 512 x 512 x 300 CT series with its mask, beside SimpleITK's series reader.

Both start from the folder's path and end with the volume in HU. fedmarker also reads and places
a NIfTI mask, which SimpleITK is spared. The files are in the page cache for both.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK as sitk  # noqa: N813
from pydicom.data import get_testdata_file
from pydicom.uid import generate_uid

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case

SLICES, SIDE = 300, 512
TURNS = 7
TARGET = 1.0


def write_series(folder: Path) -> None:
    """Under a real scanner's header, private elements included, which comes with pydicom."""
    file = pydicom.dcmread(str(get_testdata_file("CT_small.dcm", download=False)))
    rng = np.random.default_rng(0)
    for index, name in enumerate(rng.permutation(SLICES)):
        file.Rows = file.Columns = SIDE
        file.PixelData = rng.integers(0, 2000, (SIDE, SIDE), np.int16).tobytes()
        file.ImagePositionPatient = [-170, -170, 1.25 * index]
        file.InstanceNumber = index + 1
        file.SOPInstanceUID = generate_uid()
        file.save_as(folder / f"{name}.dcm", enforce_file_format=True)


def write_mask(path: Path, scan: sitk.Image) -> None:
    voxels = np.zeros((SLICES, SIDE, SIDE), np.uint8)
    voxels[130:170, 200:260, 200:260] = 1
    mask = sitk.GetImageFromArray(voxels)
    mask.CopyInformation(scan)
    sitk.WriteImage(mask, str(path))


def simpleitk(folder: Path) -> sitk.Image:
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder)))
    return reader.Execute()


def seconds(load: Callable[[], sitk.Image]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    load()
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> int:
    with TemporaryDirectory() as temporary:
        files = CaseFiles(Path(temporary, "series"), Path(temporary, "mask.nii.gz"))
        files.image.mkdir()
        write_series(files.image)
        write_mask(files.mask, simpleitk(files.image))
        loads: tuple[Callable[[], sitk.Image], ...] = (
            lambda: read_case(files).image,
            lambda: simpleitk(files.image),
        )
        if not np.array_equal(*(sitk.GetArrayFromImage(load()) for load in loads)):
            print("The voxels differ")
            return 1
        # In turns, so that a change in the machine's speed falls on both.
        turns = [[*seconds(loads[0]), *seconds(loads[1])] for _ in range(TURNS)]
    ours, our_cpu, theirs, their_cpu = map(statistics.median, zip(*turns, strict=True))
    print(
        f"fedmarker {ours:.2f} s (CPU {our_cpu:.2f} s), SimpleITK {theirs:.2f} s "
        f"(CPU {their_cpu:.2f} s), {theirs / ours:.2f}x (target {TARGET}x)"
    )
    return 0 if theirs / ours >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
