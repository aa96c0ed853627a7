"""The gradients as they are defined, from one backward pass for each view."""

import torch
from torch.nn import functional

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def without_tf32():
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)


def batch(counts, shape, seed=0, device="cpu"):
    """Patients with `counts` views each. Some of a patient's views are nearly the same."""
    generator = torch.Generator().manual_seed(seed)
    patients = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    base = torch.randn(len(counts), *shape, generator=generator)[patients]
    noise = torch.randn(base.shape, generator=generator)
    noise[::3] *= 100
    weights = 0.5 + torch.rand(len(counts), generator=generator)
    parts = base + 0.01 * noise, (patients % 2).float(), weights[patients], patients
    return tuple(part.to(device) for part in parts)


def view_gradients(network, views, labels):
    parameters = [p for p in network.parameters() if p.requires_grad]
    rows = []
    for view, label in zip(views, labels, strict=True):
        loss = functional.binary_cross_entropy_with_logits(network(view[None]), label[None])
        parts = torch.autograd.grad(loss, parameters, materialize_grads=True)
        rows.append(torch.cat([part.flatten() for part in parts]).double())
    return torch.stack(rows)


def looped(network, views, labels, weights, patients, *, penalty=None, clip_norm=None):
    head = sum(p.numel() for p in network.head.parameters())

    def mean(rows, weights):
        if penalty:
            unit = functional.normalize(rows[:, -head:] if penalty.scope == "head" else rows)
            weights = weights / (unit @ unit.T > penalty.threshold).sum(1)
        return weights.double() @ rows / weights.sum()

    if clip_norm is None:
        return mean(view_gradients(network, views, labels), weights)
    total = 0
    for patient in patients.unique():
        own = patients == patient
        rows = view_gradients(network, views[own], labels[own])
        gradient = weights[own][0] * mean(rows, torch.ones_like(weights[own]))
        total += gradient * (clip_norm / gradient.norm()).clamp(max=1)
    return total


def distance(gradient, expected):
    return float((gradient.double() - expected).norm() / expected.norm())
