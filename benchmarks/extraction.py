"""Native extraction against PyRadiomics: one thread each, from files to values.

Run `python benchmarks/extraction.py`. It exits non-zero when a ratio is under the target or a value
differs. Times are CPU seconds with both engines warm: the best of up to five runs, where a side
stops repeating once it has used two seconds.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from threadpoolctl import threadpool_limits

from fedmarker.features.radiomics.engine import extract_features
from fedmarker.features.warm_up import warm_up
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY))
from tests.features.oracle import disagreements, pyradiomics  # noqa: E402

TARGET = 8
DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", REPOSITORY.parent / "shared" / "data"))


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


def timed(work):
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def compare(label, files, feature_set):
    ours, features = timed(lambda: extract_features(read_case(files), feature_set))
    theirs, expected = timed(
        lambda: pyradiomics(files.image, files.mask, feature_set, additionalInfo=False)
    )
    different = len(disagreements(features, expected, feature_set))
    voxels = expected["original_shape_VoxelVolume"]
    ratio = theirs / ours
    print(
        f"{label:26}{feature_set:8}{voxels:>10,.0f}{theirs:>13.3f}{ours:>10.4f}{ratio:>7.1f}x{different:>8}"
    )
    return ratio >= TARGET and not different


def main():
    if not DATA.is_dir():
        sys.exit(
            f"The public test data are not at {DATA}; set FEDMARKER_TEST_DATA to their folder."
        )
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    warm_up()
    phantom = DATA / "ibsi-ct-phantom/nifti"
    print(
        f"{'':26}{'set':8}{'voxels':>10}{'PyRadiomics':>13}{'native':>10}{'ratio':>8}{'differ':>8}"
    )
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        cases = {
            "small nodule": nodule("LIDC-IDRI-0055_R_2"),
            "nodule": nodule("LIDC-IDRI-0074_R_1"),
            "sarcoma": sarcoma("STS_002"),
            "lung tumour": CaseFiles(
                phantom / "image/phantom.nii.gz", phantom / "mask/mask.nii.gz"
            ),
            "sarcoma, 512 x 512 x 300": full_size(sarcoma("STS_002"), Path(folder)),
        }
        passed = [compare(*case, name) for name in ("wavelet", "all") for case in cases.items()]
    if not all(passed):
        sys.exit(f"Under the target of {TARGET}x, or values differ.")


if __name__ == "__main__":
    main()
