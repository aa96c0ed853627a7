"""`fedmarker demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedmarker.errors import FedmarkerError
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp


def demo(
    recipe: Annotated[
        RecipeName | None, Argument(help="A paper's study. Without one, a quick radiomics study.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Where the data and the results go."),
    ] = None,
    set_up: Annotated[
        SetUp, Option(help="Across hospitals, or with the paper's one or two centers.")
    ] = SetUp.federated,
    full: Annotated[bool, Option("--full", help="With the paper's sizes and settings.")] = False,
    tiny: Annotated[bool, Option("--tiny", help="Just large enough to run every step.")] = False,
    dicom: Annotated[
        bool, Option("--dicom", help="Write the scans as a PACS would, and run from those.")
    ] = False,
) -> None:
    """Run a whole study on synthetic patients."""
    if full and tiny:
        raise FedmarkerError("Give --full or --tiny, but not both.")
    if recipe and dicom:
        raise FedmarkerError("--dicom is for the demo without a recipe. Drop one of the two.")
    if not recipe and (full or tiny or set_up is SetUp.paper):
        raise FedmarkerError(f"That option needs a recipe. Name one of {', '.join(RecipeName)}.")
    from fedmarker.console import note
    from fedmarker_simulation.demo_folder import prepare_folder
    from fedmarker_simulation.phantoms.demo import prepare_demo
    from fedmarker_simulation.recipes.recipe import Recipe
    from fedmarker_simulation.run import simulate_study

    if recipe:
        chosen = Recipe(
            recipe, Scale.full if full else Scale.tiny if tiny else Scale.reduced, set_up
        )
        out = out or Path(f"fedmarker-demo-{recipe}-{set_up}-{chosen.scale}")
        note(" ".join([f"{chosen.label}. The data are synthetic.", *chosen.about()]))
        study, data = prepare_folder(out, chosen.study(), chosen.write_cohort, label=chosen.label)
    else:
        out = out or Path("fedmarker-demo")
        study, data = prepare_demo(out, dicom=dicom)
    simulate_study(study, data=data, out=out, synthetic=True)
