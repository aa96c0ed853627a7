"""Peak memory of preparing 100 and 1,000 patients, each cohort in a process of its own.

Run `python benchmarks/cohort_memory.py`, on Linux. Every patient has a distinct scan, the cache is
empty, and all 851 features are computed. It exits non-zero when ten times the patients take more
than the target's multiple of the memory.
"""

import gzip
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np

from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sources import Part
from fedmarker.features.warm_up import warm_up
from fedmarker.tables.export import write_csv
from fedmarker.tables.source import TableSource
from fedmarker_client.cohort import prepare_patients

TARGET = 1.25
COHORTS = (100, 1000)
SHAPE = (128, 128, 48)
TUMOUR = (slice(58, 70), slice(58, 70), slice(21, 27))


def write_volume(path, voxels):
    content = nibabel.Nifti1Image(voxels, np.diag([0.8, 0.8, 2, 1])).to_bytes()
    path.write_bytes(gzip.compress(content, compresslevel=1))


def write_patients(folder):
    rng, voxels = np.random.default_rng(0), np.zeros(SHAPE, np.int16, order="F")
    voxels[TUMOUR] = 1
    write_volume(folder / "mask.nii.gz", voxels)
    rows = [(f"p{number}", f"{number}.nii.gz", "mask.nii.gz") for number in range(max(COHORTS))]
    for _, image, _ in rows:
        voxels[TUMOUR] = rng.normal(60, 30, voxels[TUMOUR].shape)
        write_volume(folder / image, voxels)
    for count in COHORTS:
        write_csv(folder / f"{count}.csv", ("patient_id", "image", "mask"), rows[:count])


def prepare(path):
    table, cache = TableSource(path=path).read(), path.with_suffix(".cache")
    part = Part(Radiomics(set="wavelet"))
    patients = prepare_patients("site", table, [part], cache=cache, device="cpu")
    assert len({features.tobytes() for features in patients.extracted[part]}) == len(table)
    # getrusage would count the peak of the process that started this one.
    print(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def main():
    warm_up()  # or the first cohort's peak would be the compiler's
    peaks = []
    with tempfile.TemporaryDirectory() as name:
        write_patients(folder := Path(name))
        for count in COHORTS:
            command = [sys.executable, __file__, str(folder / f"{count}.csv")]
            peaks.append(int(subprocess.check_output(command)) / 1024)
            scans = count * np.prod(SHAPE) * 2 / 2**20
            print(f"{count:5,} patients, {scans:5,.0f} MiB of scans: peak {peaks[-1]:.0f} MiB")
    ratio = peaks[1] / peaks[0]
    print(f"Ratio {ratio:.2f}; the target is at most {TARGET}.")
    return ratio > TARGET


if __name__ == "__main__":
    sys.exit(prepare(Path(sys.argv[1])) if sys.argv[1:] else main())
