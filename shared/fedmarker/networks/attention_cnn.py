"""A study file's `attention_cnn`: a ResNet with mixed kernels and three kinds of attention."""

from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from fedmarker.networks.architecture import InputShape
from fedmarker.networks.baseline import Baseline
from fedmarker.networks.baselines import ResNet18, ResNet50
from fedmarker.networks.weights import timm_name
from fedmarker.options import unknown

if TYPE_CHECKING:
    from torch import nn

_RESNETS = {kind.timm_architecture: kind for kind in (ResNet18, ResNet50)}


class AttentionCnn(Baseline):
    title = "attention CNN"
    default_tag = "a1_in1k"
    min_size = 32
    """Self-attention then has four places to compare."""

    trunk: str = "resnet18"

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        """Named weights bring their trunk."""
        trunk = (timm_name(str(written.get("pretrained")).strip()) or "").partition(".")[0]
        return {"trunk": trunk, **written} if trunk in _RESNETS else written

    def width(self) -> int:
        return _RESNETS[self.trunk].embedding_width

    def weights_architecture(self) -> str:
        return self.trunk

    def random_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.attention_cnn_layers import AttentionTrunk, group_norm

        return AttentionTrunk(self.trunk, norm_layer=group_norm)

    def pretrained_trunk(self, shape: InputShape) -> "nn.Module":
        from fedmarker.networks.attention_cnn_layers import AttentionTrunk

        return AttentionTrunk(self.trunk)

    def check(self, shape: InputShape) -> None:
        if shape.dims != 2:
            raise ValueError(f"the {self.title} is 2D: crop with `dims: 2`")
        if shape.channels > 3:
            raise ValueError(f"the {self.title} takes at most 3 channels; name fewer `phases`")
        super().check(shape)

    def describe(self) -> str:
        return f"{_RESNETS[self.trunk].title} {super().describe()}"

    @field_validator("trunk")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in _RESNETS:
            raise ValueError(unknown("trunk", name, _RESNETS))
        return name
