"""`fedmarker weights`: the one command that downloads anything."""

import os
from typing import Annotated

import typer

from fedmarker.errors import FedmarkerError

app = typer.Typer(help="Pretrained weights, for the coordinator.", no_args_is_help=True)


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="A timm name, such as resnet50.a1_in1k.")],
) -> None:
    """Download weights from Hugging Face, and print the folder that holds them."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    from fedmarker.networks import weights

    if not (known := weights.timm_name(name.strip())):
        raise FedmarkerError(f"Give a timm name with its tag, as resnet50.a1_in1k, not {name!r}.")
    print(weights.fetch(known))
