"""A timm model as a trunk. All that comes from its files is held in parameters and buffers."""

from typing import Any

import timm
import torch
from safetensors import SafetensorError, safe_open
from timm.layers import freeze_batch_norm_2d, resample_abs_pos_embed
from torch import Tensor, nn

from fedmarker.errors import LocalError
from fedmarker.networks.network import Network
from fedmarker.networks.weights import Weights


class TimmTrunk(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, architecture: str, **options: Any) -> None:
        super().__init__()
        model = timm.create_model(architecture, pretrained=False, num_classes=0, **options)
        self.model = freeze_batch_norm_2d(model)
        self.register_buffer("mean", torch.full((3, 1, 1), 0.5))
        self.register_buffer("std", torch.full((3, 1, 1), 0.5))

    def forward(self, views: Tensor) -> Tensor:
        features: Tensor = self.model(self.normalised(views))
        return features

    def normalised(self, views: Tensor) -> Tensor:
        return ((_as_rgb(views) + 1) / 2 - self.mean) / self.std


def _as_rgb(views: Tensor) -> Tensor:
    """Two channels get their mean as a third. One becomes grey, by broadcasting."""
    return torch.cat([views, views.mean(1, keepdim=True)], 1) if views.shape[1] == 2 else views


def load_weights(network: Network, weights: Weights) -> None:
    trunk = network.trunk.features
    assert isinstance(trunk, TimmTrunk)
    fill(trunk.model, weights)
    finish_loading(network, trunk.mean, trunk.std, weights)


def finish_loading(network: Network, mean: Tensor, std: Tensor, weights: Weights) -> None:
    mean.copy_(torch.tensor(weights.normalisation.mean).view_as(mean))
    std.copy_(torch.tensor(weights.normalisation.std).view_as(std))
    for parameter in network.head.parameters():
        nn.init.zeros_(parameter)  # a random head would first pull good features its own way


def fill(model: Any, weights: Weights, unused: tuple[str, ...] = ()) -> None:
    """The file's classifier, and its tensors whose names start with `unused`, are not read."""
    try:
        model.load_state_dict(_read_tensors(weights, model, unused))
    except (SafetensorError, RuntimeError) as error:
        raise LocalError(
            "bad_weights",
            f"{weights.file} is damaged, or does not hold the tensors of timm's "
            f"{model.pretrained_cfg['architecture']}. Delete it, and fetch or copy it again.",
        ) from error
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise LocalError(
            "bad_weights", f"{weights.file} holds NaN or infinite values. Use other weights."
        )


def _read_tensors(weights: Weights, model: Any, unused: tuple[str, ...]) -> dict[str, Tensor]:
    skipped = (f"{model.pretrained_cfg['classifier']}.", *unused)
    with safe_open(weights.file, "pt") as file:
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names if not name.startswith(skipped)}
    if "pos_embed" in tensors and hasattr(model, "patch_embed"):
        grid = model.patch_embed.grid_size
        tensors["pos_embed"] = resample_abs_pos_embed(tensors["pos_embed"], grid)
    return tensors
