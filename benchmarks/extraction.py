"""Native extraction against PyRadiomics and two peers: one thread each, from files to values.

Run `python benchmarks/extraction.py`, after `make extraction-peers`; a peer that is not set up is
left out. It exits non-zero when a target is missed or a value differs from PyRadiomics'.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk  # noqa: N813
from peers.timing import timed
from threadpoolctl import threadpool_limits

from fedmarker.features.radiomics.engine import extract_features
from fedmarker.features.sets import feature_names
from fedmarker.features.warm_up import warm_up
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY))
from tests.features.oracle import disagreements, pyradiomics  # noqa: E402

FIRST_USE_S, START_UP_S = 30, 2
PEERS = {"flash-radiomics": ("wavelet", "all"), "pictologics": ("wavelet",)}
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "NUMBA", "PICTOLOGICS")
} | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", REPOSITORY.parent / "shared" / "data"))


class Row(NamedTuple):
    label: str
    passed: bool
    pyradiomics_s: float
    job: dict
    """What a peer is asked."""


def nodule(name):
    return CaseFiles(*(DATA / "lidc" / kind / f"{name}.nii.gz" for kind in ("image", "mask")))


def sarcoma(name):
    return CaseFiles(*(DATA / f"sarcoma/nifti/{name}/CT_{k}.nii.gz" for k in ("image", "mask")))


def full_size(files, folder):
    """A real crop, mirrored outwards to 512 x 512 x 300 voxels and saved as int16 .nii.gz."""
    paths = folder / "image.nii.gz", folder / "mask.nii.gz"
    for source, target, mode, pixel_type in (
        (files.image, paths[0], "reflect", np.int16),
        (files.mask, paths[1], "constant", np.uint8),
    ):
        crop = sitk.ReadImage(source)
        voxels = sitk.GetArrayFromImage(crop).astype(pixel_type)
        missing = np.subtract((300, 512, 512), voxels.shape)
        volume = sitk.GetImageFromArray(
            np.pad(voxels, [(n // 2, n - n // 2) for n in missing], mode)
        )
        volume.SetSpacing(crop.GetSpacing())
        sitk.WriteImage(volume, target)
    return CaseFiles(*paths)


def compare(label, files, target, feature_set):
    ours, features = timed(lambda: extract_features(read_case(files), feature_set))
    theirs, expected = timed(
        lambda: pyradiomics(
            files.image, files.mask, feature_set, additionalInfo=False, preCrop=True
        )
    )
    different = len(disagreements(features, expected, feature_set))
    voxels, ratio = expected["original_shape_VoxelVolume"], theirs / ours
    print(
        f"{label:26}{feature_set:8}{voxels:>10,.0f}{theirs:>13.3f}{ours:>10.4f}{ratio:>7.1f}x"
        f"{target:>7}x{different:>8}",
        flush=True,
    )
    native = dict(zip(feature_names(feature_set), features.tolist(), strict=True))
    job = {"image": files.image, "mask": files.mask, "feature_set": feature_set, "native": native}
    return Row(label, ratio >= target and not different, theirs, job)


def report_peer(peer, rows):
    home = REPOSITORY / "build" / peer
    if not (home / ".ready").exists():
        print(f"\n{peer} is left out. Set it up with `make extraction-peers`.")
        return
    rows = [row for row in rows if row.job["feature_set"] in PEERS[peer]]
    answer = subprocess.check_output(
        [home / "bin/python", REPOSITORY / f"benchmarks/peers/run_{peer.replace('-', '_')}.py"],
        input=json.dumps([row.job for row in rows], default=str).encode(),
        env=os.environ | ONE_THREAD,
    )
    print(f"\n{peer:26}{'set':8}{'features':>10}{'seconds':>13}{'ratio':>10}{'differ':>8}")
    for row, (seconds, found) in zip(rows, json.loads(answer.splitlines()[-1]), strict=True):
        name, native = row.job["feature_set"], row.job["native"]
        comparable = found.keys() == native.keys()
        different = len(disagreements(found.values(), native, name)) if comparable else "-"
        print(
            f"{row.label:26}{name:8}{len(found):>10}{seconds:>13.4f}"
            f"{row.pyradiomics_s / seconds:>9.1f}x{different:>8}"
        )


def starts_quickly(files, folder):
    """CPU seconds of a whole `fedmarker extract`, with an empty cache of kernels and after it."""
    command = [Path(sys.executable).with_name("fedmarker"), "extract", files.image, files.mask]
    command += ["--set", "all", "--out", folder / "features.csv"]
    environment = os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": str(folder / "kernels")}

    def run():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    first, later = run(), min(run() for _ in range(3))
    print(
        f"\nfedmarker extract: first use {first:.1f} s (target {FIRST_USE_S}), "
        f"later {later:.2f} s (target {START_UP_S})"
    )
    return first < FIRST_USE_S and later < START_UP_S


def main():
    if not DATA.is_dir():
        sys.exit(
            f"The public test data are not at {DATA}; set FEDMARKER_TEST_DATA to their folder."
        )
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    warm_up()
    phantom = DATA / "ibsi-ct-phantom/nifti"
    print(
        f"{'':26}{'set':8}{'voxels':>10}{'PyRadiomics':>13}{'native':>10}{'ratio':>8}"
        f"{'target':>8}{'differ':>8}"
    )
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        lung = CaseFiles(phantom / "image/phantom.nii.gz", phantom / "mask/mask.nii.gz")
        cases = [
            ("small nodule", nodule("LIDC-IDRI-0055_R_2"), 15),
            ("nodule", nodule("LIDC-IDRI-0074_R_1"), 15),
            ("sarcoma", sarcoma("STS_002"), 15),
            ("lung tumour", lung, 15),
            ("sarcoma, 512 x 512 x 300", full_size(sarcoma("STS_002"), Path(folder)), 25),
        ]
        rows = [compare(*case, name) for name in ("wavelet", "all") for case in cases]
        quick = starts_quickly(nodule("LIDC-IDRI-0074_R_1"), Path(folder))
        for peer in PEERS:
            report_peer(peer, rows)
    if not (quick and all(row.passed for row in rows)):
        sys.exit("A target is missed, or values differ.")


if __name__ == "__main__":
    main()
