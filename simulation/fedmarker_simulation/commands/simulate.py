"""`fedmarker simulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedmarker.errors import FedmarkerError

_DEFAULT_SKEW = 0.5


class Engine(StrEnum):
    embedded = "embedded"
    flower = "flower"


class SplitKind(StrEnum):
    even = "even"
    skewed = "skewed"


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
    split: Annotated[
        SplitKind | None,
        Option(help="Deal one table's patients among the study's sites, ignoring its own sites."),
    ] = None,
    skew: Annotated[
        float | None,
        Option(
            metavar="ALPHA",
            help="With --split skewed: the smaller, the more the sites differ.",
            show_default=str(_DEFAULT_SKEW),
        ),
    ] = None,
) -> None:
    """Run a study with all its sites on this machine."""
    if skew is not None and split is not SplitKind.skewed:
        raise FedmarkerError("--skew goes with `--split skewed`. Add that, or drop --skew.")
    from fedmarker_simulation.run import simulate_study
    from fedmarker_simulation.splitting.deal import Deal

    if skew is None and split is SplitKind.skewed:
        skew = _DEFAULT_SKEW
    deal = Deal(skew) if split else None
    simulate_study(study, data=data, out=out, engine=engine, restart=restart, deal=deal)
