"""`fedmarker study`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fedmarker.errors import FedmarkerError
from fedmarker_simulation.recipes.names import RecipeName, SetUp

app = Typer(help="Write a study's plan, and see what it would cost.", no_args_is_help=True)

_DEMO = "radiomics"
_SCHEMA = "study.schema.json"
_PATIENTS_A_SITE = 100
Start = StrEnum("Start", {name: name for name in (_DEMO, *map(str, RecipeName))})  # type: ignore[misc]


@app.command()
def new(
    recipe: Annotated[Start, Argument(help="The plain demo's study, or a paper's.")],
    out: Annotated[Path, Option(metavar="FILE", help="A new file.")] = Path("study.yaml"),
    set_up: Annotated[
        SetUp, Option(help="Across hospitals, or with the paper's one or two centers.")
    ] = SetUp.federated,
) -> None:
    """Write a commented plan to start from, and beside it the schema for editors."""
    from importlib.resources import files

    from fedmarker.files import write_atomically
    from fedmarker.planning.schema import study_schema
    from fedmarker_simulation.recipes.recipe import Recipe

    beside = out.parent / _SCHEMA
    if out.exists() or out.is_symlink() or out == beside:
        raise FedmarkerError(f"{out} is taken, and is left as it is. Give another file as --out.")
    if recipe != _DEMO:
        plan = Recipe(RecipeName(recipe), set_up=set_up).study()
    elif set_up is SetUp.paper:
        raise FedmarkerError(f"{_DEMO} has no paper. Drop --set-up, or name a paper's recipe.")
    else:
        plan = files("fedmarker_simulation.phantoms").joinpath("demo.yaml").read_bytes()
    if not beside.exists():
        write_atomically(beside, study_schema())
    elif beside.read_bytes() != study_schema():
        print(f"{beside} differs. To renew it: fedmarker study schema --out {beside}")
    write_atomically(out, f"# yaml-language-server: $schema={_SCHEMA}\n".encode() + plan)
    print(f"Wrote {out}. Name your sites and columns in it, then: fedmarker study check {out}")


@app.command()
def check(
    study: Annotated[Path, Argument(help="The study file.")],
    data: Annotated[
        Path | None, Option(help="As for simulate. Its tables are read, and no scan.")
    ] = None,
    patients: Annotated[
        int | None, Option(min=1, max=100_000, help="Over all sites. By default 100 at each.")
    ] = None,
    prevalence: Annotated[
        float | None, Option(help="The share of positive patients. By default 0.5.")
    ] = None,
    auc: Annotated[float, Option(help="The AUC that you expect.")] = 0.8,
    latency: Annotated[float, Option(help="The seconds that a round takes.")] = 1.0,
) -> None:
    """Validate a plan, and state its rounds, traffic, epsilon and interval width."""
    if data and (patients is not None or prevalence is not None):
        raise FedmarkerError("Give --data, or --patients and --prevalence, but not both.")
    prevalence = 0.5 if prevalence is None else prevalence
    for name, value in {"--prevalence": prevalence, "--auc": auc}.items():
        if not 0 < value < 1:
            raise FedmarkerError(f"Give {name} as a number between 0 and 1, not {value:g}.")
    if not 0 < latency <= 86_400:
        raise FedmarkerError(f"Give --latency in seconds, from over 0 to a day, not {latency:g}.")
    from fedmarker.options import read_options
    from fedmarker.study.plan import Plan
    from fedmarker_simulation.plan_check import check_lines

    plan = read_options(study, Plan)
    patients = patients or _PATIENTS_A_SITE * len(plan.sites.all)
    if patients < len(plan.sites.all):
        raise FedmarkerError("--patients counts over all sites. Give at least one for each.")
    for line in check_lines(
        plan, data=data, patients=patients, prevalence=prevalence, auc=auc, latency_s=latency
    ):
        print(line, flush=True)


@app.command()
def schema(
    out: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Without it, it is printed.")
    ] = None,
) -> None:
    """Give the plan's JSON Schema, with which an editor completes and checks a study file."""
    from fedmarker.files import write_atomically
    from fedmarker.planning.schema import study_schema

    if out and out.suffix.lower() != ".json":
        raise FedmarkerError(f"--out replaces its file. Give one that ends in .json, not {out}.")
    if out:
        write_atomically(out, study_schema())
    else:
        print(study_schema().decode(), end="")
