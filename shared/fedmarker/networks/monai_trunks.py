"""MONAI's classifiers without their last layer, and with GroupNorm in place of BatchNorm."""

from monai.networks import nets
from torch import Tensor, nn

from fedmarker.networks.architecture import InputShape

_GROUPS = 32
_HEAD_WIDTH = 64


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


def _with_group_norm(trunk: nn.Module) -> nn.Module:
    # ResNet's own `norm` option does not reach its blocks, and SENet has none.
    for name, layer in list(trunk.named_modules()):
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            trunk.set_submodule(name, nn.GroupNorm(_GROUPS, layer.num_features))
    return trunk
