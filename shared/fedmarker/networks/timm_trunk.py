"""A timm model as a trunk. All that comes from its files is held in parameters and buffers."""

from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.layers import freeze_batch_norm_2d, resample_abs_pos_embed
from torch import Tensor, nn

from fedmarker.errors import FedmarkerError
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
        features: Tensor = self.model(((_as_rgb(views) + 1) / 2 - self.mean) / self.std)
        return features


def _as_rgb(views: Tensor) -> Tensor:
    """Two channels get their mean as a third. One becomes grey, by broadcasting."""
    return torch.cat([views, views.mean(1, keepdim=True)], 1) if views.shape[1] == 2 else views


def load_weights(network: Network, weights: Weights) -> None:
    trunk = network.trunk.features
    assert isinstance(trunk, TimmTrunk)
    try:
        trunk.model.load_state_dict(_read_tensors(weights, trunk.model))
    except (SafetensorError, RuntimeError) as error:
        raise FedmarkerError(
            f"{weights.file} is damaged, or does not hold the tensors of timm's "
            f"{trunk.model.pretrained_cfg['architecture']}. Delete it, and fetch or copy it again."
        ) from error
    trunk.mean.copy_(torch.tensor(weights.normalisation.mean).view(3, 1, 1))
    trunk.std.copy_(torch.tensor(weights.normalisation.std).view(3, 1, 1))
    if not all(tensor.isfinite().all() for tensor in trunk.state_dict().values()):
        raise FedmarkerError(f"{weights.file} holds NaN or infinite values. Use other weights.")
    for parameter in network.head.parameters():
        nn.init.zeros_(parameter)  # a random head would first pull good features its own way


def _read_tensors(weights: Weights, model: Any) -> dict[str, Tensor]:
    classifier = f"{model.pretrained_cfg['classifier']}."
    tensors = {k: v for k, v in load_file(weights.file).items() if not k.startswith(classifier)}
    if "pos_embed" in tensors and hasattr(model, "patch_embed"):
        grid = model.patch_embed.grid_size
        tensors["pos_embed"] = resample_abs_pos_embed(tensors["pos_embed"], grid)
    return tensors
