"""The demo's four hospitals, and their study."""

from functools import partial
from importlib.resources import files
from pathlib import Path

from fedmarker_simulation.demo_folder import prepare_folder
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


def prepare_demo(folder: Path, *, dicom: bool = False) -> tuple[Path, Path]:
    """Return the study file and the data folder."""
    study = files(__package__).joinpath("demo.yaml").read_bytes()
    write = partial(write_cohort, hospitals=HOSPITALS, seed=0, dicom=dicom)
    return prepare_folder(folder, study, write, data="data-dicom" if dicom else "data")
