"""`fedmarker weights`: the one command that downloads anything."""

import os
from pathlib import Path
from typing import Annotated

import typer

from fedmarker.errors import FedmarkerError

app = typer.Typer(
    help="Pretrained weights, for networks and feature extractors.", no_args_is_help=True
)


@app.command()
def fetch(
    name: Annotated[
        str,
        typer.Argument(
            help="An extractor, such as vgg16, or a timm name, such as resnet50.a1_in1k."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="Also copy them here, for an offline machine's FEDMARKER_WEIGHTS."),
    ] = None,
) -> None:
    """Download weights from Hugging Face, and print the folder that holds them."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    from fedmarker.features.pretrained import NETWORKS
    from fedmarker.networks import weights

    name = name.strip()
    known = NETWORKS[name].default_weights if name in NETWORKS else weights.timm_name(name)
    if not known:
        raise FedmarkerError(
            f"Give a timm name with its tag, as resnet50.a1_in1k, or one of {', '.join(NETWORKS)}; "
            f"not {name!r}."
        )
    print(weights.export(known, out) if out else weights.fetch(known))
