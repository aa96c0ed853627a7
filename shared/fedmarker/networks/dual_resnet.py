"""The dual-pathway 3D ResNet-18's options. Its layers are in `dual_resnet_layers`."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from fedmarker.networks.architecture import InputShape
from fedmarker.networks.baselines import ResNet18
from fedmarker.networks.weights import locate

if TYPE_CHECKING:
    from fedmarker.networks.network import Network

_CROP = "crop: {dims: 3, size: 36, whole_scan: true, interpolation: spline}"


class Layout(NamedTuple):
    widths: tuple[int, int, int, int]
    stem: int
    """The first convolution's kernel, along each axis."""
    groups: int


_PRESETS = {
    "paper": Layout(widths=(64, 128, 256, 512), stem=7, groups=32),
    "small": Layout(widths=(8, 16, 32, 64), stem=3, groups=4),
}


class DualResNet18(ResNet18):
    title = "dual-pathway 3D ResNet-18"
    min_size = 12
    shorthand = "preset"

    preset: Literal["paper", "small"] = "paper"

    def width(self) -> int:
        return _PRESETS[self.preset].widths[-1]

    def check(self, shape: InputShape) -> None:
        if shape.dims != 3 or shape.channels != 2 or shape.size < self.min_size:
            raise ValueError(
                f"the {self.title} needs two cubes with a `size` of at least {self.min_size}: "
                f"the tumour, and the whole scan. Write `{_CROP}`"
            )
        if self.pretrained and self.preset != "paper":
            raise ValueError("pretrained weights fit only `preset: paper`; drop one of the two")

    def build(self, shape: InputShape) -> "Network":
        from fedmarker.networks.dual_resnet_layers import DualPathway
        from fedmarker.networks.inflated_trunk import InflatedTrunk
        from fedmarker.networks.linear_head import with_linear_head
        from fedmarker.networks.monai_trunks import group_norm, resnet18_maps

        layout = _PRESETS[self.preset]
        backbone = (
            InflatedTrunk(layout.widths, layout.stem)
            if self.pretrained
            else resnet18_maps(1, layout.widths, layout.stem, group_norm(layout.groups))
        )
        return with_linear_head(DualPathway(backbone, self.width()), self.width())

    def load_pretrained(self, network: "Network", shape: InputShape) -> None:
        if self.pretrained:
            from fedmarker.networks.inflated_trunk import load_inflated

            load_inflated(network, locate(self.weights_source(), self.weights_architecture()))

    def describe(self) -> str:
        return super().describe() if self.preset == "paper" else f"small {self.title}"
