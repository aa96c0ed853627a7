"""Class activation maps and feature maps. Layers are found by name, from outside a network."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from captum.attr import LayerConductance
from numpy.typing import NDArray
from scipy.ndimage import affine_transform
from torch import Tensor, nn

from fedmarker.methods.view import Floats
from fedmarker_client.explain.paths import BATCH_VOXELS

_STAGE = re.compile(r"(.*\.)?(layer[1-4]|denseblock\d|stages\.\d|added\.\d|blocks\.\d+\.norm1)")
"""Layers that all the information passes, and those that a ViT's attention reads."""
_POOLED = re.compile("denseblock|norm1")
"""A cell of theirs lies amid its pixels. After padded strides it lies on the first of them."""
_STEPS = 24
_CELLS_ACROSS = {2: 12, 3: 8}
"""The fewest that a map should have, in 2D and 3D."""


class Activations(NamedTuple):
    cam: Floats
    cam_layer: str
    features: dict[str, NDArray[Any]]


def activations(
    network: nn.Module, score: Callable[[Tensor], Tensor], views: Tensor
) -> Activations:
    """`score` takes patients x views through the network, to a number for each patient.

    The map is a layer's conductance: gradient times change in activation, summed over the channels
    and along the path from a blank scan. The gradient at the scan alone, as Grad-CAM takes it, is
    mostly noise once a score is saturated.
    """
    dims = views.ndim - 2
    outputs, seen = _trace(network, score, views)
    sides = {name: _as_maps(calls[0], dims).shape[-1] for name, calls in outputs.items()}
    wanted = min(_CELLS_ACROSS[dims], max(sides.values()))
    name = [name for name, side in sides.items() if side >= wanted][-1]

    layer, calls = network.get_submodule(name), len(outputs[name])
    cells = [_conductance(layer, call, calls, score, views) for call in range(calls)]
    pooled = bool(_POOLED.search(name))
    pathways = [_enlarged(_as_maps(own, dims).sum(1), seen, pooled=pooled) for own in cells]
    margin = views.shape[-1] - seen
    cam = np.pad(np.stack(pathways, 1), [(0, 0)] * 2 + [(margin // 2, (margin + 1) // 2)] * dims)

    early, *_, late = outputs
    features = {
        layer: _as_maps(outputs[layer][0], dims)[len(views) // 2].cpu().numpy()
        for layer in (early, late)
    }
    return Activations(np.broadcast_to(cam, views.shape), name, features)


def _conductance(
    layer: nn.Module, call: int, calls: int, score: Callable[[Tensor], Tensor], views: Tensor
) -> Tensor:
    """Captum follows a layer that runs once, with a row for each patient, so it is given one."""
    tap, counter = nn.Identity(), count()

    def divert(_: nn.Module, __: object, output: Tensor) -> Tensor:
        if next(counter) % calls == call:
            output = tap(torch.unflatten(output, 0, (-1, len(views)))).flatten(0, 1)
        return output

    with layer.register_forward_hook(divert):
        cells: Tensor = LayerConductance(score, tap).attribute(
            views[None],
            baselines=-1.0,
            n_steps=_STEPS,
            method="riemann_trapezoid",
            internal_batch_size=max(2, BATCH_VOXELS // views.numel()),
        )
    return cells[0]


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
        score(views[None])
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
