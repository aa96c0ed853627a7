"""ResTransNet: three residual stages, whose last map a transformer reads as patches."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedmarker.networks.architecture import InputShape
from fedmarker.networks.network import Network
from fedmarker.networks.restransnet import Layout

_CHANNELS = (16, 32, 64)
_GROUPS = 4
_CONVOLUTION = {2: nn.Conv2d, 3: nn.Conv3d}
_POOL = {2: nn.AdaptiveAvgPool2d, 3: nn.AdaptiveAvgPool3d}


def _normed(dims: int, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = _CONVOLUTION[dims](inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.GroupNorm(_GROUPS, outputs))


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / math.sqrt(inputs))
    nn.init.zeros_(layer.bias)
    return layer


class _Stage(nn.Module):
    """One that widens the map also halves its size."""

    def __init__(self, dims: int, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = _normed(dims, inputs, outputs, 3, stride)
        self.second = _normed(dims, outputs, outputs, 3)
        self.skip = nn.Identity() if stride == 1 else _normed(dims, inputs, outputs, 1, stride)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, maps: Tensor) -> Tensor:
        output: Tensor = self.relu(self.second(self.relu(self.first(maps))) + self.skip(maps))
        return output


class _Block(nn.Module):
    """Pre-norm. `gain` scales what each of its two branches adds at the start of training."""

    def __init__(self, width: int, heads: int, gain: float) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = _linear(width, 3 * width)
        self.merge = _linear(width, width, gain)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            _linear(width, 4 * width),
            nn.GELU(),
            _linear(4 * width, width, gain),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.qkv(self.norm(tokens)).unflatten(2, (3, self.heads, -1)).unbind(2)
        attended = functional.scaled_dot_product_attention(*(p.transpose(1, 2) for p in parts))
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        output: Tensor = tokens + self.mlp(tokens)
        return output


class _Tokens(nn.Module):
    def __init__(self, patches: int, width: int, gain: float) -> None:
        super().__init__()
        # A class token near zero would have its gradient blown up by the first LayerNorm.
        self.class_token = nn.Parameter(0.5 * gain * torch.randn(1, 1, width))
        self.positions = nn.Parameter(0.2 * gain * torch.randn(1, 1 + patches, width))

    def forward(self, patches: Tensor) -> Tensor:
        first = self.class_token.expand(len(patches), -1, -1)
        return torch.cat([first, patches], 1) + self.positions


class _Trunk(nn.Module):
    def __init__(self, shape: InputShape, layout: Layout) -> None:
        super().__init__()
        dims, side = shape.dims, math.ceil(shape.size / 4)
        width, blocks = layout.width, layout.blocks
        across = min(layout.across // (dims - 1), side)
        patch = side // across
        self.stem = _normed(dims, shape.channels, _CHANNELS[0], 3).append(nn.ReLU(inplace=True))
        widths = zip((_CHANNELS[0], *_CHANNELS), _CHANNELS, strict=False)
        self.stages = nn.Sequential(*(_Stage(dims, *pair) for pair in widths))
        self.fit = _POOL[dims](across * patch) if side % across else nn.Identity()
        self.patches = _CONVOLUTION[dims](_CHANNELS[-1], width, patch, patch)
        self.patches.weight.data *= layout.patch_gain
        self.tokens = _Tokens(across**dims, width, layout.token_gain)
        gain = 1 / math.sqrt(2 * blocks)
        self.blocks = nn.Sequential(*(_Block(width, layout.heads, gain) for _ in range(blocks)))
        self.norm = nn.LayerNorm(width)

    def forward(self, views: Tensor) -> Tensor:
        maps = self.stages(self.stem(views))
        patches = self.patches(self.fit(maps)).flatten(2).transpose(1, 2)
        embedding: Tensor = self.norm(self.blocks(self.tokens(patches))[:, 0])
        return embedding


def restransnet(shape: InputShape, layout: Layout) -> Network:
    width = layout.width
    head = nn.Sequential(_linear(width, width, 0.5), nn.GELU(), _linear(width, 1, 0.25))
    return Network(_Trunk(shape, layout), head, width)
