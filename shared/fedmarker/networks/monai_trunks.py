"""MONAI's classifiers without their last layer, and with GroupNorm in place of BatchNorm."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

from monai.networks import nets
from torch import Tensor, nn

from fedmarker.networks.architecture import InputShape

_GROUPS = 32
_HEAD_WIDTH = 64

Norm = Callable[[int], nn.Module]
"""Makes the layer that stands for a BatchNorm over so many channels."""


def resnet(shape: InputShape, block: str, layers: list[int]) -> nn.Module:
    trunk = nets.ResNet(
        block,
        layers,
        block_inplanes=[64, 128, 256, 512],
        spatial_dims=shape.dims,
        n_input_channels=shape.channels,
        conv1_t_stride=2,
        feed_forward=False,
        bias_downsample=False,
    )
    return _with_group_norm(trunk)


def resnet18_maps(channels: int, widths: Sequence[int], stem: int, norm: Norm) -> nn.Module:
    """In 3D, for small cubes: its last map is an eighth of the input along each side."""
    trunk = nets.ResNet(
        "basic",
        [2, 2, 2, 2],
        block_inplanes=list(widths),
        n_input_channels=channels,
        conv1_t_size=stem,
        feed_forward=False,
        bias_downsample=False,
    )
    for convolution in ("layer4.0.conv1", "layer4.0.downsample.0"):
        setattr(trunk.get_submodule(convolution), "stride", (1, 1, 1))  # noqa: B010
    del trunk.avgpool
    return _with_norm(nn.Sequential(OrderedDict(trunk.named_children())), norm)


def densenet121(shape: InputShape) -> nn.Module:
    trunk = nets.DenseNet121(spatial_dims=shape.dims, in_channels=shape.channels, out_channels=1)
    trunk.class_layers.out = nn.Identity()
    return _with_group_norm(trunk)


def senet154(shape: InputShape) -> nn.Module:
    trunk = nets.SENet154(spatial_dims=shape.dims, in_channels=shape.channels, dropout_prob=None)
    trunk.last_linear = nn.Identity()
    return _with_group_norm(trunk)


class ClassToken(nn.Module):
    """A ViT's class token, after its last block."""

    def __init__(self, shape: InputShape, width: int, patch: int) -> None:
        super().__init__()
        self.vit = nets.ViT(
            shape.channels,
            shape.size,
            patch,
            hidden_size=width,
            mlp_dim=4 * width,
            num_heads=width // _HEAD_WIDTH,
            spatial_dims=shape.dims,
            classification=True,
            qkv_bias=True,
        )
        self.vit.classification_head = nn.Identity()
        nn.init.normal_(self.vit.cls_token, std=0.02)  # LayerNorm's gradient is huge at zero
        for block in self.vit.blocks:
            block.norm_cross_attn = nn.Identity()  # never called, yet it has parameters

    def forward(self, views: Tensor) -> Tensor:
        token: Tensor = self.vit(views)[0]
        return token


def group_norm(groups: int) -> Norm:
    return partial(nn.GroupNorm, groups)


def _with_group_norm(trunk: nn.Module) -> nn.Module:
    return _with_norm(trunk, group_norm(_GROUPS))


def _with_norm(trunk: nn.Module, norm: Norm) -> nn.Module:
    # ResNet's own `norm` option does not reach its blocks, and SENet has none.
    for name, layer in list(trunk.named_modules()):
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            trunk.set_submodule(name, norm(layer.num_features))
    return trunk
