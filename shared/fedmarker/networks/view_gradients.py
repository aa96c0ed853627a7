"""Every view's own gradient, as a matrix with a row for each view and a column for each weight.

The matrix is held whole where it fits. Otherwise its blocks of columns are formed again each
time that they are read, from the layers' inputs and output gradients.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor

from fedmarker.networks.tape import Tape, Term, copy_rows

Losses = Callable[[Tensor, Tensor], Tensor]
"""From views and their labels to a loss for each view."""

MATRIX_BYTES = 2**31
_STRETCH = 2**14
"""Dot products are summed over this many columns in float32, and from there in float64."""


class ViewGradients:
    def __init__(self, parameters: Sequence[Tensor], losses: Losses, dtype: torch.dtype) -> None:
        self._parameters = parameters
        self._losses = losses
        *starts, self._width = accumulate((p.numel() for p in parameters), initial=0)
        self._starts = dict(zip(parameters, starts, strict=True))
        self._storage = parameters[0].new_empty(0, dtype=dtype)
        self._unknown: set[Tensor] | None = None
        self._terms: dict[Tensor, list[Term]] = {}
        self._whole: Tensor | None = None
        self._views = 0

    def compute(self, views: Tensor, labels: Tensor) -> Tensor:
        """Returns the views' losses."""
        if self._unknown is None:
            # A rule takes an axis as long as the batch for the batch. Two sizes rule out chance.
            self._unknown = set()
            for count in (2, 3):
                self._record(*(x.new_zeros(count, *x.shape[1:]) for x in (views, labels)))
        losses = self._record(views, labels)
        if self._unknown:
            self._one_by_one([p for p in self._parameters if p in self._unknown], views, labels)
        self._views, self._whole = len(views), None
        stride = -(-self._width // 64) * 64  # aligned rows let the GPU use its fast kernels
        if len(views) * stride * self._storage.itemsize <= MATRIX_BYTES:
            self._whole = self._matrix(stride)[:, : self._width]
            for parameter, start in self._starts.items():
                block = self._whole[:, start : start + parameter.numel()]
                self._fill(parameter, slice(None), block)
            self._terms = {}
        return losses

    def products(self, parameters: Sequence[Tensor]) -> Tensor:
        """The dot product of each pair of views' gradients over `parameters`, in float64."""
        total = self._storage.new_zeros(self._views, self._views, dtype=torch.float64)
        for _, block in self._blocks(parameters):
            even = block.shape[1] // _STRETCH * _STRETCH
            stretches = torch.unflatten(block[:, :even], 1, (-1, _STRETCH)).transpose(0, 1)
            for part in (*torch.split(stretches, 512), block[None, :, even:]):
                total += _multiply(part, part.mT).sum(0, dtype=torch.float64)
        return total

    def combine(self, factors: Tensor, dropped: Tensor | None) -> Tensor:
        """The sum of the gradients times `factors`, without `dropped` views, which may hold NaN."""
        total = self._storage.new_empty(self._width, dtype=torch.float32)
        rows = factors.to(self._storage.dtype)[None]
        if rows.dtype == torch.bfloat16:  # a second row carries the digits that rounding lost
            rows = torch.cat([rows, (factors - rows).bfloat16()])
        for start, block in self._blocks(self._parameters):
            if dropped is not None and (block.is_cuda or dropped.any()):
                block.masked_fill_(dropped[:, None], 0)
            out = total[start : start + block.shape[1]]
            torch.sum(_multiply(rows[None], block[None])[0], 0, out=out)
        self._terms = {}
        return total

    def _record(self, views: Tensor, labels: Tensor) -> Tensor:
        assert self._unknown is not None
        with Tape([p for p in self._parameters if p not in self._unknown], len(views)) as tape:
            losses = self._losses(views, labels)
        self._terms, missed = tape.backward(losses.sum())
        self._unknown |= missed
        return losses.detach()

    def _one_by_one(self, parameters: Sequence[Tensor], views: Tensor, labels: Tensor) -> None:
        """For parameters that no rule covers: slow, and right for any layer."""
        stacks = [p.new_empty(len(views), *p.shape) for p in parameters]
        for index in range(len(views)):
            loss = self._losses(views[index, None], labels[index, None]).sum()
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            for stack, gradient in zip(stacks, gradients, strict=True):
                stack[index] = gradient
        for parameter, stack in zip(parameters, stacks, strict=True):
            self._terms[parameter] = [partial(copy_rows, stack)]

    def _blocks(self, parameters: Sequence[Tensor]) -> Iterator[tuple[int, Tensor]]:
        """Each with its first column. It is valid until the next one."""
        if self._whole is not None and len(parameters) == len(self._parameters):
            yield 0, self._whole
            return
        for parameter in parameters:
            start, size = self._starts[parameter], parameter.numel()
            if self._whole is not None:
                yield start, self._whole[:, start : start + size]
                continue
            row = parameter.shape[1:].numel()
            step = max(1, MATRIX_BYTES // 4 // (self._views * row * self._storage.itemsize))
            for first in range(0, size // row, step):
                block = self._matrix(min(step * row, size - first * row))
                self._fill(parameter, slice(first, first + step), block)
                yield start + first * row, block

    def _matrix(self, width: int) -> Tensor:
        size = self._views * width
        if self._storage.is_cuda:  # its allocator reuses memory, also between captured graphs
            return self._storage.new_empty(self._views, width)
        if len(self._storage) < size:  # kept, since fresh pages cost more than filling them
            self._storage = self._storage.new_empty(size)
        return self._storage[:size].view(self._views, width)

    def _fill(self, parameter: Tensor, rows: slice, block: Tensor) -> None:
        out = block.view(self._views, -1, *parameter.shape[1:])
        first, *others = self._terms.get(parameter) or [lambda _, out: out.zero_()]
        first(rows, out)
        for term in others:
            extra = torch.empty_like(out)
            term(rows, extra)
            out += extra


def _multiply(left: Tensor, right: Tensor) -> Tensor:
    """Stacks of matrices, with a result of at least float32."""
    if left.dtype == torch.bfloat16:
        return torch.bmm(left, right, out_dtype=torch.float32)
    return torch.bmm(left, right)
