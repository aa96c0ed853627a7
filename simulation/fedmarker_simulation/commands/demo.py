from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", file_okay=False, help="Where the data and the results go."),
    ] = Path("fedmarker-demo"),
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Write the scans as a PACS would, and run from those.")
    ] = False,
) -> None:
    """Run a whole study on synthetic CT scans: three hospitals train, and a fourth validates."""
    from fedmarker_simulation.phantoms.demo import prepare_demo
    from fedmarker_simulation.run import simulate_study

    study, data = prepare_demo(out, dicom=dicom)
    simulate_study(study, data=data, out=out, synthetic=True)
