"""All of a patient's perturbations, against one PyRadiomics extraction: CPU time on one thread."""

import sys
import tempfile
from pathlib import Path

import SimpleITK as sitk  # noqa: N813
from extraction import DATA, CaseFiles, full_size, nodule, pyradiomics, sarcoma
from peers.timing import timed
from threadpoolctl import threadpool_limits

from fedmarker.features.perturbed import AMOUNTS, Perturbed
from fedmarker.features.radiomic import Radiomics


def share(label, files, feature_set):
    work = Perturbed(of=Radiomics(set=feature_set), perturbations=tuple(AMOUNTS)).load("cpu")
    ours, _ = timed(lambda: work.arrays([work.compute(work.read(files))]))
    theirs, _ = timed(
        lambda: pyradiomics(
            files.image, files.mask, feature_set, additionalInfo=False, preCrop=True
        )
    )
    print(f"{label:26}{feature_set:8}{theirs:>13.3f}{ours:>15.3f}{ours / theirs:>8.2f}", flush=True)
    return ours / theirs


def main():
    phantom = DATA / "ibsi-ct-phantom/nifti"
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    print(f"{'':26}{'set':8}{'PyRadiomics':>13}{'perturbations':>15}{'share':>8}")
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
        shares = [share(*case, name) for name in ("wavelet", "all") for case in cases.items()]
    if max(shares) >= 1:
        sys.exit("The perturbations cost more than one PyRadiomics extraction.")


if __name__ == "__main__":
    main()
