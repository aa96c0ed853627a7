"""The views' gradients are right for any layer, and come from one pass for those that we know."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from fedmarker.networks import view_gradients
from fedmarker.networks.architecture import InputShape
from fedmarker.networks.catalog import NETWORKS
from fedmarker.networks.gradients import Gradients
from fedmarker.networks.network import Network
from fedmarker.networks.settings import GradientPenalty
from tests.networks.gradient_reference import DEVICES, batch, distance, looped, without_tf32

pytestmark = pytest.mark.parametrize("device", DEVICES)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, value):
        context.save_for_backward(value)
        return torch.mul(value, value)

    @staticmethod
    def backward(context, gradient):
        return 2 * gradient * context.saved_tensors[0]


class Layers(nn.Module):
    """Every axis is as long as the batch, so that none can be told from it by its length."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.linear = nn.Linear(4, 4)
        self.conv = nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2, padding_mode="reflect")
        self.strided = nn.Conv2d(4, 16, (2, 3), stride=(3, 2), padding=(1, 2), dilation=2, groups=2)
        self.line = nn.Conv1d(4, 4, 3, padding=1)
        self.up = nn.ConvTranspose2d(4, 4, 1)
        self.group, self.layer = nn.GroupNorm(2, 4), nn.LayerNorm((4, 4))
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.prelu = nn.PReLU(4)
        self.scale, self.shift = nn.Parameter(torch.randn(4)), nn.Parameter(torch.randn(()))
        self.register_buffer("variance", torch.rand(4) + 1)

    def forward(self, x):
        return self.function(self, x).reshape(len(x), 64)


KNOWN = {
    "called twice": lambda m, x: m.linear(m.conv(m.linear(m.conv(x)).tanh())),
    "in place": lambda m, x: m.layer(m.group(m.conv(m.linear(x).relu_()).add_(x)).relu_()).relu_(),
    "small maps": lambda m, x: m.strided(x)[..., :2],
    "one dimension": lambda m, x: m.line(x.flatten(2)).relu_(),
    "channels last": lambda m, x: m.group(m.conv(m.linear(x).permute(0, 3, 1, 2))),
    "bare": lambda m, x: m.scale * x + m.shift + m.scale.expand(len(x), 4, 4, -1),
    "shared": lambda m, x: functional.linear(x, weight=m.linear.weight, bias=m.scale) * m.scale,
    "frozen norm": lambda m, x: functional.batch_norm(x, m.variance, m.variance, m.scale).relu_(),
    "output unused": lambda m, x: (m.conv(x), m.linear(x))[1],
}
UNKNOWN = {
    "no rule": lambda m, x: m.prelu(m.up(m.conv(x))),
    "attention": lambda m, x: m.attention(*[x.flatten(1, 2)] * 3)[0],
    "batch second": lambda m, x: m.linear(x.transpose(0, 1)).transpose(0, 1),
    "batch folded": lambda m, x: m.linear(x.flatten(0, 1)),
    "derived weight": lambda m, x: functional.linear(x, m.linear.weight.tanh(), m.linear.bias),
    "also used directly": lambda m, x: m.linear(x) @ m.linear.weight,
    "own function": lambda m, x: m.linear(x) * Square.apply(m.scale),
    "reads a value": lambda m, x: m.up(x) * m.variance[0].item(),
}


def check(network, data, tolerance):
    """Returns how many forward passes a call takes once it is set up."""
    passes = []
    for options in (
        {"penalty": GradientPenalty(), "clip_norm": None},
        {"penalty": None, "clip_norm": 0.01},
    ):
        gradients = Gradients(network, mixed_precision=False, **options)
        with without_tf32():
            assert distance(gradients(*data)[0], looped(network, *data, **options)) < tolerance
    network.register_forward_hook(lambda *_: passes.append(1))
    gradients(*data)
    return len(passes)


@pytest.mark.parametrize("room", [2**31, 1])
@pytest.mark.parametrize("name", [*KNOWN, *UNKNOWN])
def test_awkward_layers(device, name, room, monkeypatch):
    monkeypatch.setattr(view_gradients, "MATRIX_BYTES", room)
    torch.manual_seed(0)
    network = Network(Layers((KNOWN | UNKNOWN)[name]), nn.Linear(64, 1), 64).to(device)
    passes = check(network, batch([1, 3], (4, 4, 4), 0, device), 1e-4)
    assert passes <= 1 or name in UNKNOWN


@pytest.mark.slow
@pytest.mark.parametrize("source", ["2d", "3d", "timm"])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_network(device, name, source):
    options = {"preset": "tiny"} if name == "vit" else {}
    architecture = NETWORKS[name](**options, pretrained="true" if source == "timm" else None)
    shape = InputShape(1, 32, 3 if source == "3d" else 2)
    try:
        architecture.check(shape)
    except ValueError as error:
        pytest.skip(str(error))
    torch.manual_seed(0)
    network = architecture.build(shape).to(device)
    for parameter in network.parameters():  # a scale of zero would hide a whole branch
        parameter.data.add_(torch.randn_like(parameter), alpha=0.01 * (parameter.ndim == 1))
    assert check(network, batch([1, 2], (1, *[32] * shape.dims), 0, device), 1e-2) <= 1
