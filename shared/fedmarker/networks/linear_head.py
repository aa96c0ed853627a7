"""A linear head on an embedding of fixed length."""

from collections import OrderedDict

from torch import Tensor, nn
from torch.nn import functional

from fedmarker.networks.network import Network

EMBEDDING_NORM = 8.0
"""The same at every width, so that one learning rate and one clip norm suit every trunk."""


class _FixedNorm(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        width = features.shape[-1]
        scale: float = EMBEDDING_NORM / width**0.5
        return functional.layer_norm(features, (width,), eps=1e-8) * scale


def with_linear_head(features: nn.Module, width: int) -> Network:
    for layer in features.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = False  # per-sample gradients need each layer's output as it was
    trunk = nn.Sequential(OrderedDict(features=features, norm=_FixedNorm()))
    return Network(trunk, nn.Linear(width, 1), width)
