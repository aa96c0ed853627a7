"""`fedmarker extract`: one scan's radiomic features, as a CSV file."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from fedmarker.errors import FedmarkerError
from fedmarker.features import api
from fedmarker.features.sets import Mode


def extract(
    image: Annotated[
        Path, typer.Argument(help="The scan: a DICOM folder, NIfTI, NRRD or MHA; or an RF frame.")
    ],
    mask: Annotated[Path, typer.Argument(help="Its segmentation, on any grid.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    feature_set: Annotated[
        str | None,
        typer.Option(
            "--set",
            help="original (107 features, the default), wavelet (851), all (1,595), or a "
            "PyRadiomics parameter file. For RF, the maps: dea,ssd,nrd.",
        ),
    ] = None,
    roi: Annotated[
        str | None, typer.Option(help="The name or label of the ROI, among several.")
    ] = None,
    mode: Annotated[
        Mode,
        typer.Option(
            help="The whole ROI, its largest axial slice in 2D, or the three slices around that."
        ),
    ] = "3d",
    engine: Annotated[
        api.Engine, typer.Option(help="pyradiomics runs that library, where it is installed.")
    ] = "native",
    sampling_mhz: Annotated[
        float | None, typer.Option(help="For an RF file that states no sampling rate.")
    ] = None,
) -> None:
    """Compute the radiomic features of one ROI, under PyRadiomics' names."""
    if out.is_dir() or out.resolve() in map(
        Path.resolve, (image, mask, Path(feature_set or image))
    ):
        raise FedmarkerError(f"--out {out} is a folder or one of the inputs. Name a CSV file.")
    if out.is_file() and _is_longer_than_a_result(out):
        raise FedmarkerError(f"{out} exists and is not one ROI's features. Name another as --out.")

    from fedmarker.console import note
    from fedmarker.features.ultrasound.api import extract_ultrasound
    from fedmarker.features.ultrasound.extractor import RF_SUFFIXES
    from fedmarker.files import write_atomically
    from fedmarker.tables.export import csv_bytes

    if image.suffix.lower() not in RF_SUFFIXES:
        chosen = feature_set or "original"
        values = api.extract(image, mask, chosen, roi=roi, mode=mode, engine=engine)
    elif (mode, engine) == ("3d", "native"):
        maps = feature_set or "dea,ssd,nrd"
        values = extract_ultrasound(image, mask, maps, roi=roi, sampling_mhz=sampling_mhz)
    else:
        raise FedmarkerError("--mode and --engine are for CT. Leave them out for an RF file.")
    write_atomically(out, csv_bytes(values, [values.values()], line_end="\n"))
    note(f"Wrote {len(values)} features to {out}")


def _is_longer_than_a_result(path: Path) -> bool:
    with path.open("rb") as file:
        return any(line.strip() for line in islice(file, 2, None))
