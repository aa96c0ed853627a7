"""Replays a step's GPU kernels in one launch. Python launches them slower than they run."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, Tensor]]


def shared_size(views: int) -> int:
    """At most a quarter more, so that batches of nearly one size share a graph."""
    step = 1 << max(0, views.bit_length() - 3)
    return views + -views % step


class Replayed:
    """`step`, captured once for each shape of input. Its outputs are valid until the next call.

    Tensors that it reads besides its inputs, such as weights, must be changed only in place.
    """

    def __init__(self, step: Step, device: torch.device) -> None:
        self._step = step
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._replays: dict[torch.Size, Step] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        shape = inputs[0].shape
        with torch.cuda.device(inputs[0].device):
            if shape not in self._replays:
                self._replays[shape] = self._capture([tensor.clone() for tensor in inputs])
            return self._replays[shape](*inputs)

    def _capture(self, slots: list[Tensor]) -> Step:
        self._step(*slots)  # libraries set themselves up, which a graph cannot hold
        if self._waits_for_gpu(slots):
            return self._step
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
            outputs = self._step(*slots)

        def replay(*inputs: Tensor) -> tuple[Tensor, Tensor]:
            for slot, tensor in zip(slots, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return outputs

        return replay

    def _waits_for_gpu(self, slots: list[Tensor]) -> bool:
        """A network that reads a value back, or sends one over, cannot be captured."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self._step(*slots)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return any("called a synchronizing" in str(warning.message) for warning in caught)
