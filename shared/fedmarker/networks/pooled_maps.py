"""A pretrained CNN's last feature maps, each reduced to its maximum."""

from collections.abc import Sequence

import numpy as np
import timm
import torch
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.networks.runtime import choose_device
from fedmarker.networks.timm_trunk import fill
from fedmarker.networks.weights import Weights

_BATCH_CPU, _BATCH_GPU = 4, 32


class PooledMaps:
    def __init__(self, architecture: str, weights: Weights, device: str) -> None:
        self._device = choose_device(device)
        self._weights = weights
        with torch.device("meta"):  # random initial values would take seconds, to be overwritten
            model = timm.create_model(architecture, pretrained=False, num_classes=0)
        model.pre_logits = (
            torch.nn.Identity()
        )  # VGG's dense layers: 480 MB that come after the maps
        fill(model.to_empty(device="cpu"), weights, unused=("pre_logits.", "AuxLogits."))
        self._model = model.eval().to(memory_format=torch.channels_last)
        self._mean = torch.tensor(weights.normalisation.mean).view(3, 1, 1)
        self._std = torch.tensor(weights.normalisation.std).view(3, 1, 1)

    def __call__(self, pictures: Sequence[NDArray[np.float32]]) -> list[NDArray[np.float64]]:
        """Each picture is 3 x y x x, from -1 to 1. Memory does not grow with their number."""
        size = _BATCH_CPU if self._device.type == "cpu" else _BATCH_GPU
        try:
            self._model.to(self._device)
            batches = (pictures[start : start + size] for start in range(0, len(pictures), size))
            return [row for batch in batches for row in self._pool(np.stack(batch))]
        except torch.OutOfMemoryError as error:
            raise LocalError(
                "out_of_memory",
                "The GPU's memory ran out. Free it, or set `device: cpu` in site.yaml.",
            ) from error

    def _pool(self, pictures: NDArray[np.float32]) -> NDArray[np.float64]:
        colours = ((torch.from_numpy(pictures) + 1) / 2 - self._mean) / self._std
        colours = colours.to(self._device, memory_format=torch.channels_last)
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            maxima = self._model.forward_features(colours).amax((2, 3))
        if not maxima.isfinite().all():
            raise LocalError(
                "bad_weights",
                f"{self._weights.file} gives NaN or infinite features. Use other weights.",
            )
        return np.asarray(maxima.cpu(), np.float64)
