"""Whether this machine computes what it should: on its GPU, in its decoders and its features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk  # noqa: N813
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sets import feature_names
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.dicom.pixels import read_frames
from fedmarker.imaging.reading import read_case
from fedmarker_client.check.samples import References, pattern, phantom

DECODERS = {
    uid.JPEGLosslessSV1: "JPEG lossless",
    uid.JPEGLSLossless: "JPEG-LS",
    uid.JPEG2000Lossless: "JPEG 2000",
    uid.RLELossless: "RLE",
}
_REINSTALL = "Install fedmarker again, at the versions in its constraints.txt."
_NO_GPU = "Check the driver with nvidia-smi, or set `device: cpu` in site.yaml."


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    detail: str


def check_machine(device: str) -> list[Verdict]:
    known = References.read()
    with TemporaryDirectory() as name:
        folder = Path(name)
        decoders = [
            (f"{title} decoder", partial(_decode, folder, syntax, known.encoded[syntax]))
            for syntax, title in DECODERS.items()
        ]
        return [
            _attempt("GPU", partial(_compute, device), _NO_GPU),
            *(_attempt(title, check, _REINSTALL) for title, check in decoders),
            _attempt("Phantom features", partial(_extract, folder, known.features), _REINSTALL),
        ]


def _attempt(name: str, check: Callable[[], str], fix: str) -> Verdict:
    try:
        return Verdict(name, True, check())
    except Exception as error:  # a broken driver or library may raise anything
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return Verdict(
            name, False, f"{cause}." if isinstance(error, LocalError) else f"{cause}. {fix}"
        )


def _compute(name: str) -> str:
    if name == "cpu":
        return "Not used: site.yaml sets `device: cpu`."
    import torch

    from fedmarker.networks.runtime import choose_device

    device = choose_device(name)
    if device.type == "cpu":
        return "None found, so networks run on the CPU."
    # Small whole numbers are exact at any precision that the GPU may choose.
    image, kernel = (torch.arange(n * n).reshape(1, 1, n, n) % 7.0 for n in (32, 3))
    there = torch.conv2d(image.to(device), kernel.to(device)).cpu()
    if not torch.allclose(there, torch.conv2d(image, kernel), atol=0.01):
        raise FedmarkerError(f"A convolution on {device} differs from the CPU's")
    return f"{torch.cuda.get_device_name(device)} ({device}) computes as the CPU does."


def _decode(folder: Path, syntax: uid.UID, encoded: str) -> str:
    file = Dataset()
    file.SOPClassUID = uid.CTImageStorage
    file.set_pixel_data(pattern(), "MONOCHROME2", 16)
    file.file_meta.TransferSyntaxUID = syntax
    file.PixelData = encapsulate([bytes.fromhex(encoded)])
    file["PixelData"].VR = "OB"
    file.save_as(path := folder / syntax, enforce_file_format=True)
    try:
        (decoded,) = read_frames(path, [0])
    except FedmarkerError as error:
        raise FedmarkerError("A built-in slice cannot be decoded") from error
    if not np.array_equal(decoded, pattern()):
        raise FedmarkerError("A built-in slice is decoded to the wrong values")
    return "A built-in slice is decoded exactly."


def _extract(folder: Path, expected: list[float]) -> str:
    paths = folder / "image.nii.gz", folder / "mask.nii.gz"
    for volume, path in zip(phantom(), paths, strict=True):
        sitk.WriteImage(volume, path)
    found = Radiomics(set="wavelet").load("cpu").compute(read_case(CaseFiles(*paths)))
    wrong = np.flatnonzero(~np.isclose(found, expected, rtol=1e-5, atol=1e-7))
    if len(wrong):
        first = wrong[0]
        raise FedmarkerError(
            f"{len(wrong)} of {len(found)} values differ: {feature_names('wavelet')[first]} is "
            f"{found[first]:.7g}, not {expected[first]:.7g}"
        )
    return f"All {len(found)} values equal PyRadiomics' to 1 part in 100,000."
