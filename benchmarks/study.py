"""A whole study on LIDC, from a cold feature cache, beside PyRadiomics' extraction alone."""

import csv
import json
import logging
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import SimpleITK as sitk  # noqa: N813
from radiomics.featureextractor import RadiomicsFeatureExtractor

DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
TABLE = DATA / "lidc" / "patients.csv"
TARGET = 2
STUDY = """\
name: nodules
sites: {train: [ge, philips], validate: [siemens]}
outcome: {column: malignant, positive: 1}
models:
  radiomics:
    inputs: {radiomics: wavelet}
    select: [{mrmr: 55}, lasso]
"""


def time_study(engine: str) -> float:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "study.yaml").write_text(STUDY)
        command = [Path(sys.executable).with_name("fedmarker"), "simulate", folder / "study.yaml"]
        command += ["--data", TABLE, "--out", folder, "--engine", engine]
        started = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | {"FEDMARKER_CACHE": f"{name}/cache"})
        seconds = time.perf_counter() - started
        rounds = json.loads((folder / "results.json").read_text())["rounds"]
    print(f"{engine}: {seconds:.1f} s, {rounds} rounds")
    return seconds


def time_pyradiomics() -> float:
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    extractor = RadiomicsFeatureExtractor(
        binWidth=25, resampledPixelSpacing=[1, 1, 1], additionalInfo=False
    )
    extractor.enableImageTypeByName("Wavelet")
    cases = [row for row in csv.DictReader(TABLE.open()) if row["site"] != "toshiba"]
    started = time.perf_counter()
    for case in cases:
        image = sitk.ReadImage(TABLE.parent / case["image"])
        if image.GetDepth() > 2:  # on two slices its B-spline can give wild values, and it crashes
            extractor.execute(image, str(TABLE.parent / case["mask"]))
    return time.perf_counter() - started


if __name__ == "__main__":
    ours, _, theirs = time_study("embedded"), time_study("flower"), time_pyradiomics()
    print(f"PyRadiomics' extraction: {theirs:.1f} s, {theirs / ours:.1f}x the embedded study")
    sys.exit(theirs / ours < TARGET)
