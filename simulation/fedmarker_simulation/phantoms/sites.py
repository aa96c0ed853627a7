"""Any recipe's synthetic patients, written in the layout that `--data` takes."""

import gzip
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import FedmarkerError
from fedmarker.features.cohort import in_parallel
from fedmarker.tables.export import write_csv
from fedmarker_simulation.phantoms.hospitals import Hospital, draw_markers


@dataclass(frozen=True, kw_only=True)
class Phantom:
    """One patient. A column that only other patients have stays empty."""

    columns: Mapping[str, str | float | None]
    images: Mapping[str, sitk.Image] = field(default_factory=dict)
    """By the column that names the file, such as `image_arterial` or `mask`."""


def write_sites(
    folder: Path,
    hospitals: Sequence[Hospital],
    draw: Callable[[np.random.Generator, Hospital, Any], Phantom],
    *,
    seed: int,
    labels: Callable[[np.random.Generator, Hospital], Sequence[Any]] = draw_markers,
) -> None:
    """Write a sub-folder per hospital, with patients.csv and the images.

    `labels` gives one value for each patient of a hospital, from which `draw` makes the patient.
    Each patient has a generator of their own, so the threads' order changes nothing.
    """
    jobs = []
    for hospital in hospitals:
        rng = np.random.default_rng([seed, *hospital.name.encode()])
        dealt = zip(labels(rng, hospital), rng.spawn(hospital.patients), strict=True)
        jobs += [(hospital, number, *patient) for number, patient in enumerate(dealt, start=1)]

    def write(job: tuple[Hospital, int, Any, np.random.Generator]) -> dict[str, Any]:
        hospital, number, label, rng = job
        name, phantom = f"{hospital.name}-{number:03}", draw(rng, hospital, label)
        paths = {column: f"{column}/{name}.nii.gz" for column in phantom.images}
        for column, image in phantom.images.items():
            write_image(image, folder / hospital.name / paths[column])
        return {"patient_id": name, **paths, **phantom.columns}

    tables: dict[str, list[dict[str, Any]]] = {}
    for (hospital, *_), row in zip(jobs, in_parallel(write, jobs, "Making phantoms"), strict=True):
        if isinstance(row, Exception):
            raise row
        tables.setdefault(hospital.name, []).append(row)
    header = list({column: None for rows in tables.values() for row in rows for column in row})
    for site, rows in tables.items():
        cells = [[row.get(column) for column in header] for row in rows]
        write_csv(folder / site / "patients.csv", header, cells)


def write_image(image: sitk.Image, path: Path) -> None:
    """As .nii.gz, which is read back: SimpleITK raises nothing when a full disk cuts it short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(RuntimeError, EOFError, gzip.BadGzipFile):
        sitk.WriteImage(image, path)
        if gzip.decompress(path.read_bytes()):
            return
    raise FedmarkerError(f"Cannot write {path}. Free some disk space, then run the command again.")
