"""Index 5,000 and 50,000 DICOM files in one flat folder, beside SimpleITK's GDCM scan.

Targets: headers only are read, and a file costs as much in the large export as in the small one.
Each file is a 512 x 512 CT slice in the page cache, whose pixels are a hole in a sparse file.
"""

import io
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pydicom
import SimpleITK as sitk  # noqa: N813
from pydicom.data import get_testdata_file

from fedmarker_client.export.index import index_export

SIZES = (5_000, 50_000)
SLICES = 250
PIXEL_BYTES = 512 * 512 * 2
MAX_SHARE_READ = 0.02
MAX_GROWTH = 1.5


def header() -> bytes:
    """A real scanner's, with its private elements. Runs of sevens are replaced in each file."""
    file = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    del file.DataSetTrailingPadding
    file.Rows = file.Columns = 512
    file.PixelData = bytes(PIXEL_BYTES)
    file.PatientID = "P7777777"
    file.SeriesInstanceUID, file.SOPInstanceUID = "1.2.17777777", "1.3.17777777"
    file.ImagePositionPatient = ["0", "0", "7777777.0"]
    file.save_as(stream := io.BytesIO())
    return stream.getvalue()[:-PIXEL_BYTES]


def write_files(folder: Path, numbers: range) -> None:
    template = header()
    for number in numbers:
        patient, height = divmod(number, SLICES)
        content = template
        for start, value in (
            (b"P", patient),
            (b"1.2.1", patient),
            (b"1.3.1", number),
            (b"\\", height),
        ):
            content = content.replace(start + b"7777777", start + b"%07d" % value)
        with (folder / f"IM{number}").open("wb") as file:
            file.write(content)
            file.truncate(len(content) + PIXEL_BYTES)


def measure(name: str, count_series, folder: Path, files: int) -> tuple[float, float]:
    """CPU seconds and bytes read, per file."""
    process = psutil.Process()
    read, start = process.io_counters().read_chars, time.process_time()
    found = count_series(folder)
    seconds, read = time.process_time() - start, process.io_counters().read_chars - read
    if found != files // SLICES:
        sys.exit(f"{name} found {found} series, not {files // SLICES}.")
    print(
        f"{name:9} {files:6,} files: {seconds:5.2f} s CPU, {seconds / files * 1e6:.0f} us each; "
        f"read {read / 1e6:,.0f} MB of {files * (PIXEL_BYTES + len(header())) / 1e6:,.0f} MB"
    )
    return seconds / files, read / files


def ours(folder: Path) -> int:
    stacks = (stack for own in index_export(folder).stacks.values() for stack in own)
    return sum(len(stack.slices) == SLICES for stack in stacks)


def gdcm(folder: Path) -> int:
    return len(sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder)))


def main() -> None:
    small, large = SIZES
    with TemporaryDirectory() as name:
        write_files(folder := Path(name), range(small))
        ours(folder)
        few, _ = measure("fedmarker", ours, folder, small)
        peer, _ = measure("GDCM", gdcm, folder, small)
        write_files(folder, range(small, large))
        many, read = measure("fedmarker", ours, folder, large)
    share, growth = read / PIXEL_BYTES, many / few
    print(
        f"Read {read:,.0f} bytes a file, {share:.1%} of its pixels (at most {MAX_SHARE_READ:.0%})."
    )
    print(f"Time a file grows {growth:.2f}x (at most {MAX_GROWTH}x). GDCM takes {peer / few:.1f}x.")
    sys.exit(not 0 < share <= MAX_SHARE_READ or growth > MAX_GROWTH)


if __name__ == "__main__":
    main()
