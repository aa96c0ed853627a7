"""Class activation maps and feature maps. Layers are found by name, from outside a network."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from captum.attr import LayerGradientXActivation
from numpy.typing import NDArray
from scipy.ndimage import affine_transform
from torch import Tensor, nn

from fedmarker.methods.view import Floats

_STAGE = re.compile(r"(.*\.)?(layer[1-4]|denseblock\d|stages\.\d|added\.\d|blocks\.\d+\.norm1)")
"""Layers that all the information passes, and those that a ViT's attention reads."""
_POOLED = re.compile("denseblock|norm1")
"""A cell of theirs lies amid its pixels. After padded strides it lies on the first of them."""
_CELLS_ACROSS = {2: 12, 3: 8}
"""The fewest that a map should have, in 2D and 3D."""


class Activations(NamedTuple):
    cam: Floats
    cam_layer: str
    features: dict[str, NDArray[Any]]


def activations(
    network: nn.Module, score: Callable[[Tensor], Tensor], views: Tensor
) -> Activations:
    """`score` takes `views` through the network to one number.

    The map is gradient times activation, summed over a layer's channels (HiResCAM). Unlike
    Grad-CAM's mean gradient, that holds before the last layer, where the cells are still small.
    """
    dims = views.ndim - 2
    outputs, seen = _trace(network, score, views)
    sides = {name: _as_maps(calls[0], dims).shape[-1] for name, calls in outputs.items()}
    wanted = min(_CELLS_ACROSS[dims], max(sides.values()))
    name = [name for name, side in sides.items() if side >= wanted][-1]

    # Captum follows one call of a layer, so each pathway gets a layer of its own.
    taps = [nn.Identity() for _ in outputs[name]]
    waiting = iter(taps)
    with network.get_submodule(name).register_forward_hook(lambda _, __, out: next(waiting)(out)):
        products = LayerGradientXActivation(score, taps).attribute(views.clone().requires_grad_())
    pathways = [
        _enlarged(_as_maps(product, dims).sum(1), seen, pooled=bool(_POOLED.search(name)))
        for product in products
    ]
    margin = views.shape[-1] - seen
    cam = np.pad(np.stack(pathways, 1), [(0, 0)] * 2 + [(margin // 2, (margin + 1) // 2)] * dims)

    early, *_, late = outputs
    features = {
        layer: _as_maps(outputs[layer][0], dims)[len(views) // 2].cpu().numpy()
        for layer in (early, late)
    }
    return Activations(np.broadcast_to(cam, views.shape), name, features)


def _trace(
    network: nn.Module, score: Callable[[Tensor], Tensor], views: Tensor
) -> tuple[dict[str, list[Tensor]], int]:
    """Each stage's outputs, in the order of running, and the side of the crop that they cover."""
    outputs: dict[str, list[Tensor]] = {}
    sides = [views.shape[-1]]

    def keep(name: str, _: nn.Module, __: object, output: Tensor) -> None:
        outputs.setdefault(name, []).append(output.clone())

    with ExitStack() as hooks, torch.no_grad():
        for name, layer in network.named_modules():
            if _STAGE.fullmatch(name):
                hooks.enter_context(layer.register_forward_hook(partial(keep, name)))
            elif name.endswith(".backbone"):
                hook = layer.register_forward_pre_hook(lambda _, x: sides.append(x[0].shape[-1]))
                hooks.enter_context(hook)
        score(views)
    return outputs, sides[-1]


def _as_maps(output: Tensor, dims: int) -> Tensor:
    """A ViT's tokens go back to their patches' places, without the class token."""
    if output.ndim > 3:
        return output
    side = round((output.shape[1] - 1) ** (1 / dims))
    return output[:, 1:].mT.reshape(len(output), -1, *[side] * dims)


def _enlarged(cells: Tensor, size: int, *, pooled: bool) -> Floats:
    maps, dims = cells.detach().double().cpu().numpy(), cells.ndim - 1
    stride = size / maps.shape[-1] if pooled else 2 ** round(np.log2(size / maps.shape[-1]))
    offset = (0.5 / stride - 0.5) * pooled
    scale, shape = np.eye(dims) / stride, (size,) * dims
    return np.stack(
        [affine_transform(own, scale, offset, shape, order=1, mode="nearest") for own in maps]
    )
