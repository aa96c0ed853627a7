"""The well-known networks that a study can compare its own with."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from fedmarker.networks.architecture import InputShape
from fedmarker.networks.baseline import Baseline
from fedmarker.networks.weights import timm_name

if TYPE_CHECKING:
    from torch import nn

_MAX_PATCHES = 1024
_PRETRAINED_PATCH = 16
_VIT_WIDTHS = {"tiny": 192, "small": 384, "base": 768}


class ResNet18(Baseline):
    title = "ResNet-18"
    timm_architecture = "resnet18"
    default_tag = "a1_in1k"
    embedding_width = 512

    def random_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.monai_trunks import resnet

        return resnet(shape, "basic", [2, 2, 2, 2])


class ResNet50(Baseline):
    title = "ResNet-50"
    timm_architecture = "resnet50"
    default_tag = "a1_in1k"
    embedding_width = 2048

    def random_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.monai_trunks import resnet

        return resnet(shape, "bottleneck", [3, 4, 6, 3])


class DenseNet121(Baseline):
    title = "DenseNet-121"
    timm_architecture = "densenet121"
    default_tag = "ra_in1k"
    embedding_width = 1024
    min_size = 29

    def random_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.monai_trunks import densenet121

        return densenet121(shape)


class SENet154(Baseline):
    title = "SENet-154"
    timm_architecture = "senet154"
    default_tag = "gluon_in1k"
    embedding_width = 2048

    def random_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.monai_trunks import senet154

        return senet154(shape)


class ViT(Baseline):
    title = "ViT"
    default_tag = "augreg_in21k_ft_in1k"

    preset: Literal["tiny", "small", "base"] = "base"
    patch: int = Field(_PRETRAINED_PATCH, ge=2)

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        """Named weights bring their preset."""
        name = timm_name(str(written.get("pretrained")).strip()) or ""
        presets = [preset for preset in _VIT_WIDTHS if name.startswith(f"vit_{preset}_")]
        return {"preset": presets[0], **written} if presets else written

    def width(self) -> int:
        return _VIT_WIDTHS[self.preset]

    def weights_architecture(self) -> str:
        return f"vit_{self.preset}_patch{_PRETRAINED_PATCH}_224"

    def timm_options(self, shape: InputShape) -> dict[str, Any]:
        return {"img_size": shape.size}

    def random_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.monai_trunks import ClassToken

        return ClassToken(shape, self.width(), self.patch)

    def check(self, shape: InputShape) -> None:
        super().check(shape)
        if self.pretrained and self.patch != _PRETRAINED_PATCH:
            raise ValueError(f"a pretrained ViT has patches of {_PRETRAINED_PATCH}; drop `patch`")
        if shape.size % self.patch:
            raise ValueError(
                f"the crop's `size` must be a multiple of ViT's `patch`, {self.patch}, "
                f"such as {shape.size + -shape.size % self.patch}"
            )
        if (patches := (shape.size // self.patch) ** shape.dims) > _MAX_PATCHES:
            raise ValueError(
                f"this crop gives ViT {patches} patches, over the limit of {_MAX_PATCHES}. "
                "Raise `patch` or lower the crop's `size`"
            )
