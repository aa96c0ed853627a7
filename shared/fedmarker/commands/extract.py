"""`fedmarker extract`: one scan's radiomic features, as a CSV file."""

from pathlib import Path
from typing import Annotated

import typer

from fedmarker.errors import FedmarkerError
from fedmarker.features.sets import FeatureSet, feature_names


def extract(
    image: Annotated[Path, typer.Argument(help="The scan: a DICOM folder, NIfTI, NRRD or MHA.")],
    mask: Annotated[Path, typer.Argument(help="Its segmentation, on any grid.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    feature_set: Annotated[
        FeatureSet, typer.Option("--set", help="original has 107 features, wavelet 851.")
    ] = "original",
    roi: Annotated[
        str | None, typer.Option(help="The name or label of the ROI, among several.")
    ] = None,
) -> None:
    """Compute the radiomic features of one ROI, under PyRadiomics' names."""
    if out.is_dir() or out.resolve() in (image.resolve(), mask.resolve()):
        raise FedmarkerError(f"--out {out} is a folder or one of the inputs. Name a CSV file.")

    from fedmarker.console import note
    from fedmarker.features.radiomics.engine import extract_features
    from fedmarker.files import write_atomically
    from fedmarker.imaging.case import CaseFiles
    from fedmarker.imaging.reading import read_case

    values = extract_features(read_case(CaseFiles(image, mask, roi)), feature_set).tolist()
    rows = (feature_names(feature_set), map(repr, values))
    write_atomically(out, "".join(",".join(row) + "\n" for row in rows).encode())
    note(f"Wrote {len(values)} features to {out}")
