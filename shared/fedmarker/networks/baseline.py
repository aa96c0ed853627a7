"""What the well-known networks share: MONAI's layers, or timm's with `pretrained` weights."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import field_validator, model_validator

from fedmarker.networks.architecture import Architecture, InputShape
from fedmarker.networks.weights import FOLDER, Folder, locate, timm_name

if TYPE_CHECKING:
    from torch import nn

    from fedmarker.networks.network import Network


class Baseline(Architecture):
    title: ClassVar[str]
    timm_architecture: ClassVar[str]
    default_tag: ClassVar[str]
    embedding_width: ClassVar[int]
    min_size: ClassVar[int] = 8

    @abstractmethod
    def random_trunk(self, shape: InputShape) -> "nn.Module": ...

    def pretrained_trunk(self, shape: InputShape) -> "nn.Module":
        """A TimmTrunk, not yet filled."""
        from fedmarker.networks.timm_trunk import TimmTrunk

        return TimmTrunk(self.weights_architecture(), **self.timm_options(shape))

    def timm_options(self, shape: InputShape) -> dict[str, Any]:
        return {}

    def width(self) -> int:
        return self.embedding_width

    def weights_architecture(self) -> str:
        return self.timm_architecture

    def weights_source(self) -> str:
        assert self.pretrained
        return self._default_weights() if self.pretrained == "true" else self.pretrained

    def check(self, shape: InputShape) -> None:
        if shape.size < self.min_size:
            raise ValueError(f"{self.title} needs a crop `size` of at least {self.min_size}")
        if self.pretrained and shape.dims != 2:
            raise ValueError("pretrained weights are 2D: crop with `dims: 2`, or drop `pretrained`")
        if self.pretrained and shape.channels > 3:
            raise ValueError("pretrained weights take at most 3 channels; drop `pretrained`")

    def build(self, shape: InputShape) -> "Network":
        from fedmarker.networks.linear_head import with_linear_head

        trunk = self.pretrained_trunk(shape) if self.pretrained else self.random_trunk(shape)
        return with_linear_head(trunk, self.width())

    def require_weights(self) -> None:
        if self.pretrained:
            locate(self.weights_source(), self.weights_architecture())

    def load_pretrained(self, network: "Network", shape: InputShape) -> None:
        if self.pretrained:
            from fedmarker.networks.timm_trunk import load_weights

            load_weights(network, locate(self.weights_source(), self.weights_architecture()))

    def describe(self) -> str:
        if not self.pretrained:
            return self.title
        source = self.weights_source()
        weights = "weights from the coordinator's folder" if source == FOLDER else source
        return f"{self.title} (pretrained: {weights})"

    def _default_weights(self) -> str:
        return f"{self.weights_architecture()}.{self.default_tag}"

    @field_validator("pretrained", mode="plain")
    @classmethod
    def _read_pretrained(cls, written: Any) -> str | None:
        if isinstance(written, Folder):
            return written
        text = str(written).strip()
        if text.lower() in ("none", "false", "no", "off"):
            return None
        if text.lower() in ("true", "yes", "on"):
            return "true"
        if name := FOLDER if text == FOLDER else timm_name(text):
            return name
        if "/" not in text:
            raise ValueError(
                "write `true`, a timm name with its tag such as resnet50.a1_in1k, or a folder's "
                f"path with a slash such as ./weights, not {text!r}"
            )
        return Folder.at(Path.home() / text[2:] if text.startswith("~/") else Path(text))

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        name = timm_name(self.pretrained or "")
        if name and name.partition(".")[0] != self.weights_architecture():
            raise ValueError(
                f"{name} does not fit this {self.title}. Name weights for timm's "
                f"{self.weights_architecture()}, such as {self._default_weights()}"
            )
        return self
