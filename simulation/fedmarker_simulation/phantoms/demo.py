"""The demo's four hospitals, and the folder that holds them and their study."""

from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from fedmarker.console import note
from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker_simulation.phantoms.cohort import Hospital, write_cohort
from fedmarker_simulation.phantoms.scanner import Scanner

HOSPITALS = (
    Hospital(
        name="north",
        patients=64,
        prevalence=0.45,
        scanner=Scanner(pixel_mm=0.75, slice_mm=1.5, kernel_mm=0.6, noise_hu=12, offset_hu=0),
    ),
    Hospital(
        name="east",
        patients=60,
        prevalence=0.30,
        scanner=Scanner(pixel_mm=0.7, slice_mm=1.0, kernel_mm=0.35, noise_hu=22, offset_hu=8),
    ),
    Hospital(
        name="south",
        patients=56,
        prevalence=0.55,
        scanner=Scanner(pixel_mm=0.9, slice_mm=3.0, kernel_mm=0.9, noise_hu=8, offset_hu=-6),
    ),
    Hospital(
        name="west",
        patients=60,
        prevalence=0.40,
        scanner=Scanner(pixel_mm=0.8, slice_mm=2.5, kernel_mm=0.45, noise_hu=16, offset_hu=12),
    ),
)

_STAMP = ".fedmarker-demo"
_WRITTEN = (
    "study.yaml",
    "data",
    "data-dicom",
    "report.html",
    "figures",
    "tables",
    "results.json",
    "models",
    "sites",
)


def prepare_demo(folder: Path, *, dicom: bool = False) -> tuple[Path, Path]:
    """Return the study file and the data folder. Each is written only if it is not there."""
    _claim(folder)
    study, data = folder / "study.yaml", folder / ("data-dicom" if dicom else "data")
    original = files(__package__).joinpath("demo.yaml").read_bytes()
    if not study.exists():
        write_atomically(study, original)
    elif study.read_bytes() != original:
        note(f"Running {study} with your changes. Delete it to get the original back.")
    if not data.exists():
        note(f"Writing {sum(h.patients for h in HOSPITALS)} synthetic patients to {data}")
        with TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
            write_cohort(Path(draft, "data"), HOSPITALS, seed=0, dicom=dicom)
            Path(draft, "data").rename(data)
    return study, data


def _claim(folder: Path) -> None:
    """Refuse a folder where the demo would replace files that are not its own."""
    if (folder / _STAMP).exists():
        return
    if taken := [name for name in _WRITTEN if (folder / name).exists()]:
        raise FedmarkerError(
            f"{folder} already holds {', '.join(taken)}, which the demo did not write. "
            "Nothing was changed. Choose another folder with --out."
        )
    write_atomically(folder / _STAMP, b"`fedmarker demo` may replace the results in this folder.\n")
