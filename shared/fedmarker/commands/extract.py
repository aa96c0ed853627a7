"""`fedmarker extract`: one scan's radiomic features, as a CSV file."""

from pathlib import Path
from typing import Annotated

import typer

from fedmarker.errors import FedmarkerError
from fedmarker.features import api
from fedmarker.features.sets import Mode


def extract(
    image: Annotated[Path, typer.Argument(help="The scan: a DICOM folder, NIfTI, NRRD or MHA.")],
    mask: Annotated[Path, typer.Argument(help="Its segmentation, on any grid.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    feature_set: Annotated[
        str,
        typer.Option(
            "--set",
            help="original (107 features), wavelet (851), all (1,595), or a PyRadiomics "
            "parameter file.",
        ),
    ] = "original",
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
) -> None:
    """Compute the radiomic features of one ROI, under PyRadiomics' names."""
    if out.is_dir() or out.resolve() in map(Path.resolve, (image, mask, Path(feature_set))):
        raise FedmarkerError(f"--out {out} is a folder or one of the inputs. Name a CSV file.")

    from fedmarker.console import note
    from fedmarker.files import write_atomically

    values = api.extract(image, mask, feature_set, roi=roi, mode=mode, engine=engine)
    rows = (values, map(repr, values.values()))
    write_atomically(out, "".join(",".join(row) + "\n" for row in rows).encode())
    note(f"Wrote {len(values)} features to {out}")
