"""A 3D ResNet-18 that takes the weights of timm's 2D one, or 3D weights under the same names."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedmarker.networks.monai_trunks import resnet18_maps
from fedmarker.networks.network import Network
from fedmarker.networks.timm_trunk import fill, finish_loading
from fedmarker.networks.weights import Weights


class FrozenNorm(nn.Module):
    """BatchNorm as it was pretrained: a fixed scale and shift. timm's takes only 2D maps."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            self.register_buffer(name, torch.full((width,), float(value)))

    def forward(self, maps: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var
        return functional.batch_norm(maps, *statistics, self.weight, self.bias)


class InflatedTrunk(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, widths: Sequence[int], stem: int) -> None:
        super().__init__()
        self.model = resnet18_maps(3, widths, stem, FrozenNorm)
        self.register_buffer("mean", torch.full((3, 1, 1, 1), 0.5))
        self.register_buffer("std", torch.full((3, 1, 1, 1), 0.5))

    def forward(self, cubes: Tensor) -> Tensor:
        maps: Tensor = self.model(((cubes + 1) / 2 - self.mean) / self.std)
        return maps


def load_inflated(network: Network, weights: Weights) -> None:
    (trunk,) = (layer for layer in network.modules() if isinstance(layer, InflatedTrunk))
    fill(_Inflating(trunk.model), weights)
    finish_loading(network, trunk.mean, trunk.std, weights)


class _Inflating:
    """Stands for timm's model while `fill` reads and checks the file."""

    pretrained_cfg: ClassVar = {"architecture": "resnet18, in 2D or 3D", "classifier": "fc"}

    def __init__(self, model: nn.Module) -> None:
        self._model = model

    def state_dict(self) -> dict[str, Any]:
        return self._model.state_dict()

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        kept = {n: _inflated(t) for n, t in tensors.items() if "num_batches_tracked" not in n}
        stem = kept.get("conv1.weight")
        if stem is not None and stem.shape[1:2] == (1,):  # trained on grey: each colour is a third
            kept["conv1.weight"] = stem.repeat_interleave(3, 1) / 3
        self._model.load_state_dict(kept)


def _inflated(tensor: Tensor) -> Tensor:
    """A 2D kernel becomes the middle plane of a cube of zeros.

    Spread over all planes, it would reach into the padding of maps that are four voxels deep, and
    the frozen norms would meet other activations than those that they were fitted on.
    """
    if tensor.ndim != 4:
        return tensor
    side = tensor.shape[-1] // 2
    return functional.pad(tensor[:, :, None], (0, 0, 0, 0, side, side))
