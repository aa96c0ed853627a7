"""ResTransNet's options. Its layers are in `restransnet_layers`, which loads torch."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from fedmarker.networks.architecture import Architecture, InputShape

if TYPE_CHECKING:
    from fedmarker.networks.network import Network

_SMALLEST_CROP = 8


class Layout(NamedTuple):
    across: int
    """Patches along each side of a slice. A cube has half as many."""
    width: int
    heads: int
    blocks: int
    token_gain: float = 1
    patch_gain: float = 1
    """With `token_gain`, how the image weighs against the learnt tokens when training starts."""


_PRESETS = {
    # Twelve blocks can settle on a constant output unless the image dominates from the start.
    "paper": Layout(across=8, width=192, heads=3, blocks=12, token_gain=0.2, patch_gain=3),
    "small": Layout(across=4, width=64, heads=2, blocks=2),
}


class ResTransNet(Architecture):
    shorthand = "preset"
    preset: Literal["paper", "small"] = "paper"

    def check(self, shape: InputShape) -> None:
        if self.pretrained is not None:
            raise ValueError(
                "ResTransNet has no pretrained weights. Remove `pretrained`, or name a network "
                "that has them."
            )
        if shape.size < _SMALLEST_CROP:
            raise ValueError(
                f"ResTransNet needs a crop `size` of at least {_SMALLEST_CROP}, not {shape.size}."
            )

    def build(self, shape: InputShape) -> "Network":
        from fedmarker.networks.restransnet_layers import restransnet

        return restransnet(shape, _PRESETS[self.preset])

    def load_pretrained(self, network: "Network", shape: InputShape) -> None:
        """There is nothing to load: `check` refuses `pretrained`."""

    def describe(self) -> str:
        return "ResTransNet" if self.preset == "paper" else "small ResTransNet"
