"""A study file's `pretrained:` inputs: the pooled feature maps of an ImageNet network."""

import hashlib
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, field_validator

from fedmarker.features.extractor import Extraction, Extractor
from fedmarker.files import file_digest
from fedmarker.imaging.crop import Crop, Window
from fedmarker.imaging.equalising import equalise
from fedmarker.networks.weights import Weights, locate, timm_name
from fedmarker.options import unknown

if TYPE_CHECKING:
    from fedmarker.imaging.reading import Case

_VERSION = 1
"""Raise it whenever a change to reading, the picture or the pooling can alter a value."""
_SIZE = 224
_THICKEST_MM = 5.0


class _Network(NamedTuple):
    title: str
    default_weights: str
    width: int
    other_architectures: tuple[str, ...] = ()


NETWORKS = {
    "inception_resnet_v2": _Network("InceptionResNetV2", "inception_resnet_v2.tf_in1k", 1536),
    "inception_v3": _Network("InceptionV3", "inception_v3.tv_in1k", 2048),
    "resnet50": _Network("ResNet-50", "resnet50.a1_in1k", 2048),
    "vgg16": _Network("VGG16", "vgg16.tv_in1k", 512),
    "vgg19": _Network("VGG19", "vgg19.tv_in1k", 512),
    # timm keeps the original Xception's weights as a pickle outside the hub, so it is no default.
    "xception": _Network("Xception", "xception41.tf_in1k", 2048, ("legacy_xception",)),
}


def _architecture(weights: str) -> str:
    return weights.partition(".")[0]


class Pretrained(Extractor):
    shorthand = "network"
    network: str
    weights: str = Field("", validate_default=True)
    """A timm name, never a path: each machine has its own copy. The network's default if empty."""
    window: Window = Window()
    spacing_mm: float = Field(1.0, gt=0, le=20)
    equalise: bool = True
    denoise_px: float = Field(1.0, ge=0, le=16)
    """The Gaussian's standard deviation."""

    def names(self) -> list[str]:
        return [f"{self.network}_{index:04d}" for index in range(NETWORKS[self.network].width)]

    def fingerprint(self) -> str:
        """Raises LocalError on a machine without the weights."""
        file, normalisation = self._locate()
        parts = [self.model_dump_json(), file_digest(file), normalisation.model_dump_json()]
        return hashlib.sha256(f"{_VERSION}{parts}".encode()).hexdigest()[:16]

    def describe(self) -> str:
        return f"pretrained {NETWORKS[self.network].title} features ({self.weights})"

    def margin_mm(self) -> tuple[float, float]:
        return _THICKEST_MM * 2, self.spacing_mm * _SIZE / 2**0.5

    def load(self, device: str) -> Extraction:
        weights = self._locate()

        from fedmarker.networks.pooled_maps import PooledMaps

        pooled = PooledMaps(_architecture(self.weights), weights, device)
        return Extraction(compute=self.picture, finish=pooled)

    def picture(self, case: "Case") -> NDArray[np.float32]:
        """What the network sees: 3 x 224 x 224, from -1 to 1."""
        from scipy.ndimage import gaussian_filter

        from fedmarker.imaging.cropping import cut_consecutive

        crop = Crop(window=self.window, spacing_mm=self.spacing_mm, size=_SIZE, slices=3)
        slices = cut_consecutive(case, crop)
        if self.equalise:
            slices = equalise(slices)
        return np.asarray(gaussian_filter(slices, self.denoise_px, axes=(1, 2)), np.float32)

    def _locate(self) -> Weights:
        return locate(self.weights, _architecture(self.weights))

    @field_validator("network")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in NETWORKS:
            raise ValueError(unknown("pretrained network", name, NETWORKS))
        return name

    @field_validator("weights")
    @classmethod
    def _fitting(cls, written: str, info: ValidationInfo) -> str:
        if not (network := NETWORKS.get(info.data.get("network", ""))):
            return written
        name = timm_name(written or network.default_weights)
        architectures = (_architecture(network.default_weights), *network.other_architectures)
        if not name or _architecture(name) not in architectures:
            raise ValueError(
                f"name weights for timm's {' or '.join(architectures)}, such as "
                f"{network.default_weights}, not {written!r}. A plan holds no path: a machine "
                "names its own folder of weights in FEDMARKER_WEIGHTS"
            )
        return name
