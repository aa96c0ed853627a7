"""`fedmarker simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Engine(StrEnum):
    embedded = "embedded"
    flower = "flower"


def simulate(
    study: Annotated[Path, Argument(help="The study file.")],
    data: Annotated[
        Path, Option(help="A patient table with a site column, or a folder with one per site.")
    ],
    out: Annotated[Path, Option(help="The folder for the report, results and models.")],
    engine: Annotated[
        Engine, Option(help="In this process, or over a real Flower server on loopback.")
    ] = Engine.embedded,
    restart: Annotated[bool, Option("--restart", help="Do not resume a stopped run.")] = False,
) -> None:
    """Run a study with all its sites on this machine."""
    from fedmarker_simulation.run import simulate_study

    simulate_study(study, data=data, out=out, engine=engine, restart=restart)
