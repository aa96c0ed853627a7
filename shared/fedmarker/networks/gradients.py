"""A batch's gradient: plain, with the gradient penalty, clipped for each patient, or both."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from fedmarker.networks.cuda_graphs import Replayed, Step, shared_size
from fedmarker.networks.network import Network
from fedmarker.networks.view_gradients import ViewGradients

if TYPE_CHECKING:
    from fedmarker.networks.settings import GradientPenalty

_PART_VOXELS = 2**21
_PART_VIEWS = {"cpu": 32, "cuda": 128}
_PRODUCT_ERROR = {torch.float32: 1e-5, torch.bfloat16: 1e-3}
"""Allowed for in a dot product of two gradients, as a share of the product of their lengths."""


class Gradients:
    """Called with `(views, labels, weights, patients)`, gives a flat gradient and the mean loss.

    `labels` has a target for each logit, as `Outcomes.targets` gives them.

    Without `clip_norm` the gradient is the weighted mean of the views'. The penalty divides a
    view's weight by the number of views, itself among them, whose gradients point the same way.

    With `clip_norm` it is the sum over patients of their weight times their views' mean gradient,
    each clipped. The penalty then compares only a patient's own views, and a patient whose
    gradient is not finite adds nothing. `patients` must be in ascending order.
    """

    def __init__(
        self,
        network: Network,
        *,
        penalty: "GradientPenalty | None",
        clip_norm: float | None,
        mixed_precision: bool,
    ) -> None:
        self._network = network
        self._penalty = penalty
        self._clip_norm = clip_norm
        self._mixed_precision = mixed_precision
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._head = [p for p in network.head.parameters() if p.requires_grad]
        device = self._parameters[0].device
        self._device = device.type
        dtype = torch.bfloat16 if mixed_precision and self._device == "cuda" else torch.float32
        self._product_error = _PRODUCT_ERROR[dtype]
        self._matrix = ViewGradients(self._parameters, self._losses, dtype)
        step: Step = self._plain if penalty is None and clip_norm is None else self._by_view
        self._step = Replayed(step, device) if self._device == "cuda" else step

    def __call__(
        self, views: Tensor, labels: Tensor, weights: Tensor, patients: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self._clip_norm is None:
            gradient, loss = self._run(len(views), views, labels, weights, patients * 0)
            return gradient, loss / weights.sum()
        most = max(1, min(_PART_VIEWS[self._device], _PART_VOXELS // views[0].numel()))
        gradient, loss = views.new_zeros(()), views.new_zeros(())
        for part in _whole_patients(patients, most):
            # Kernels round differently at other batch sizes. In low precision that would let one
            # patient's presence change the others' gradients, so the size is then fixed.
            size = part.stop - part.start
            size = max(size, most) if self._mixed_precision or views.is_cuda else size
            more, lost = self._run(size, views[part], labels[part], weights[part], patients[part])
            gradient, loss = gradient + more, loss + lost
        return gradient, loss / weights.sum()

    def _run(
        self, size: int, views: Tensor, labels: Tensor, weights: Tensor, groups: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Pads the batch to `size` with copies of a view, which have no weight and no group."""
        if extra := (shared_size(size) if views.is_cuda else size) - len(views):
            views = torch.cat([views, views[:1].expand(extra, *views.shape[1:])])
            labels = torch.cat([labels, labels.new_zeros(extra, *labels.shape[1:])])
            weights = functional.pad(weights, (0, extra))
            groups = functional.pad(groups, (0, extra), value=-1)
        return self._step(views, labels, weights, groups)

    def _losses(self, views: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(self._device, torch.bfloat16, self._mixed_precision, False):
            logits = self._network(views)
        parts = (2 * labels - 1).reshape(len(views), -1)
        losses = functional.softplus(-parts.sign() * logits.float().reshape(parts.shape))
        return (losses * parts.abs()).sum(1)

    def _plain(
        self, views: Tensor, labels: Tensor, weights: Tensor, groups: Tensor
    ) -> tuple[Tensor, Tensor]:
        loss = self._losses(views, labels) @ weights
        parts = torch.autograd.grad(loss / weights.sum(), self._parameters, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts]), loss.detach()

    def _by_view(
        self, views: Tensor, labels: Tensor, weights: Tensor, groups: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Views are compared, and under a clip averaged, within their group."""
        matrix, penalty = self._matrix, self._penalty
        loss = matrix.compute(views, labels) @ weights
        together = groups[:, None] == groups
        head_only = penalty is not None and penalty.scope == "head"
        whole = self._clip_norm is not None or not head_only
        products = matrix.products(self._parameters if whole else self._head)
        shares = torch.ones_like(products[0])
        if penalty:
            compared = matrix.products(self._head) if whole and head_only else products
            shares = 1 / _alike(compared, penalty.threshold).logical_and(together).sum(1).double()
        if self._clip_norm is None:
            return matrix.combine(shares * weights / (shares * weights).sum(), None), loss
        factors = weights * shares / (together * shares).sum(1)
        norms = _group_norms(products, factors, together, self._product_error)
        dropped = ~norms.isfinite()
        factors = factors * (self._clip_norm / norms).clamp(max=1)
        return matrix.combine(factors.masked_fill(dropped, 0), dropped), loss


def _alike(products: Tensor, threshold: float) -> Tensor:
    """Which pairs have a cosine above `threshold`. That of a zero gradient is taken as 0."""
    lengths = products.diagonal().sqrt()
    cosines = (products / (lengths[:, None] * lengths)).nan_to_num(0)
    return cosines.fill_diagonal_(2) > threshold


def _group_norms(products: Tensor, factors: Tensor, together: Tensor, error: float) -> Tensor:
    """For each view, an upper bound on the length of its group's sum, even where views cancel."""
    lengths = products.diagonal().sqrt()
    terms = factors[:, None] * factors * (products + error * lengths[:, None] * lengths)
    by_view = terms.where(together, 0).sum(1)
    return by_view.where(together, 0).sum(1).sqrt()


def _whole_patients(patients: Tensor, most: int) -> Iterator[slice]:
    """Runs of at most `most` views. A patient who has more is alone in theirs."""
    start = stop = 0
    counts = patients.bincount().tolist() if len(patients) > most else [len(patients)]
    for count in counts:
        if stop > start and stop + count - start > most:
            yield slice(start, stop)
            start = stop
        stop += count
    yield slice(start, stop)
