"""ResTransNet's options. Its layers are in `restransnet_layers`, which loads torch."""

from typing import TYPE_CHECKING, Literal

from fedmarker.networks.architecture import Architecture, InputShape

if TYPE_CHECKING:
    from fedmarker.networks.network import Network

_SMALLEST_CROP = 8
_PRESETS = {
    "paper": {"patches_across": 8, "width": 192, "heads": 3, "blocks": 12},
    "small": {"patches_across": 4, "width": 64, "heads": 2, "blocks": 2},
}
"""`patches_across` is for 2D. A cube has half as many along each side."""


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

        return restransnet(shape, **_PRESETS[self.preset])

    def load_pretrained(self, network: "Network", shape: InputShape) -> None:
        """There is nothing to load: `check` refuses `pretrained`."""

    def describe(self) -> str:
        return "ResTransNet" if self.preset == "paper" else "small ResTransNet"
