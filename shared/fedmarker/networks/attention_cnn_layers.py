"""The attention CNN's trunk. Every added block starts as the identity, so the ResNet is intact."""

from collections import OrderedDict
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedmarker.networks.timm_trunk import TimmTrunk

_GROUPS = 32
_KERNELS = (1, 3, 5, 7)
_REDUCTION = 8
_HEADS, _ATTENTION_WIDTH = 4, 128

Layer = TypeVar("Layer", nn.Conv2d, nn.Linear)


def group_norm(channels: int, **options: Any) -> nn.Module:
    return nn.GroupNorm(_GROUPS, channels, **options)


def _zeroed(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class _Merge(nn.Module):
    """Adds a branch to the maps. Its gain keeps Adam's first steps, all of one size, small."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.project = _zeroed(nn.Conv2d(inputs, channels, 1))
        self.gain = inputs**-0.5

    def forward(self, maps: Tensor, branch: Tensor) -> Tensor:
        return torch.add(maps, self.project(branch), alpha=self.gain)


class _MixedKernels(nn.Module):
    """Depthwise convolutions, with another kernel size for each quarter of the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        part = channels // len(_KERNELS)
        self.kernels = nn.ModuleList(
            nn.Conv2d(part, part, size, padding=size // 2, groups=part, bias=False)
            for size in _KERNELS
        )
        self.norm = group_norm(channels)
        self.merge = _Merge(channels, channels)

    def forward(self, maps: Tensor) -> Tensor:
        parts = zip(self.kernels, maps.chunk(len(_KERNELS), 1), strict=True)
        mixed = torch.cat([kernel(part) for kernel, part in parts], 1)
        output: Tensor = self.merge(maps, self.norm(mixed).relu())
        return output


class _ChannelAttention(nn.Module):
    """Weighs each channel by 0 to 2, from every channel's mean and maximum."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // _REDUCTION
        self.logits = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), _zeroed(nn.Linear(hidden, channels))
        )

    def forward(self, maps: Tensor) -> Tensor:
        pooled = torch.stack([maps.mean((2, 3)), maps.amax((2, 3))], 1)
        logits: Tensor = self.logits(pooled).sum(1)
        return maps * (2 * logits.sigmoid())[..., None, None]


class _SpatialAttention(nn.Module):
    """Weighs each place by 0 to 2, from the mean and maximum over the channels around it."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = _zeroed(nn.Conv2d(2, 1, 7, padding=3))

    def forward(self, maps: Tensor) -> Tensor:
        logits: Tensor = self.logits(torch.stack([maps.mean(1), maps.amax(1)], 1))
        return maps * (2 * logits.sigmoid())


class _SelfAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = group_norm(channels)
        self.qkv = nn.Conv2d(channels, 3 * _ATTENTION_WIDTH, 1)
        self.merge = _Merge(_ATTENTION_WIDTH, channels)

    def forward(self, maps: Tensor) -> Tensor:
        parts = self.qkv(self.norm(maps)).flatten(2).unflatten(1, (3, _HEADS, -1)).mT
        attended = functional.scaled_dot_product_attention(*parts.contiguous().unbind(1))
        output: Tensor = self.merge(maps, attended.mT.reshape(len(maps), -1, *maps.shape[2:]))
        return output


def _added(channels: int, *, self_attention: bool) -> nn.Sequential:
    blocks: OrderedDict[str, nn.Module] = OrderedDict(
        mixed=_MixedKernels(channels),
        channel=_ChannelAttention(channels),
        spatial=_SpatialAttention(),
    )
    if self_attention:
        blocks["self_attention"] = _SelfAttention(channels)
    return nn.Sequential(blocks)


class AttentionTrunk(TimmTrunk):
    """The added blocks stand between the four stages, outside `model`, which stays timm's."""

    def __init__(self, architecture: str, **options: Any) -> None:
        super().__init__(architecture, **options)
        between = self.model.feature_info[1:4]
        self.added = nn.ModuleList(
            _added(stage["num_chs"], self_attention=stage is between[-1]) for stage in between
        )

    def forward(self, views: Tensor) -> Tensor:
        resnet = self.model
        maps = resnet.maxpool(resnet.act1(resnet.bn1(resnet.conv1(self.normalised(views)))))
        stages = resnet.layer1, resnet.layer2, resnet.layer3
        for stage, added in zip(stages, self.added, strict=True):
            maps = added(stage(maps))
        features: Tensor = resnet.forward_head(resnet.layer4(maps))
        return features
