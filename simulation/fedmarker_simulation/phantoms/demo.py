"""The demo's four hospitals, and their study."""

from functools import partial
from importlib.resources import files
from pathlib import Path

from fedmarker_simulation.demo_folder import prepare_folder
from fedmarker_simulation.phantoms.cohort import write_cohort
from fedmarker_simulation.phantoms.hospitals import Hospital

HOSPITALS = (
    Hospital(name="north", patients=64, prevalence=0.45),
    Hospital(name="east", patients=60, prevalence=0.30),
    Hospital(name="south", patients=56, prevalence=0.55),
    Hospital(name="west", patients=60, prevalence=0.40),
)


def prepare_demo(folder: Path, *, dicom: bool = False) -> tuple[Path, Path]:
    """Return the study file and the data folder."""
    study = files(__package__).joinpath("demo.yaml").read_bytes()
    write = partial(write_cohort, hospitals=HOSPITALS, seed=0, dicom=dicom)
    return prepare_folder(folder, study, write, data="data-dicom" if dicom else "data")
