import subprocess
import sys

import pytest
import torch
from torch import nn

from fedmarker.federation.wire import decode, encode
from fedmarker.networks.architecture import InputShape
from fedmarker.networks.blueprint import Blueprint
from fedmarker.networks.gradients import Gradients
from fedmarker.networks.linear_head import EMBEDDING_NORM
from fedmarker.networks.settings import GradientPenalty

TINY_VIT = {"preset": "tiny"}


def blueprint(name, options, shape=(1, 32, 2)):
    return Blueprint(architecture={name: options}, shape=InputShape(*shape), freeze_trunk=False)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("resnet18", {}, (1, 8, 2)),
        ("resnet18", {}, (2, 8, 3)),
        ("resnet50", {}, (3, 33, 2)),
        ("densenet121", {}, (1, 29, 2)),
        ("vit", TINY_VIT, (1, 32, 2)),
        ("vit", {**TINY_VIT, "patch": 8}, (2, 16, 3)),
        ("resnet18", {"pretrained": True}, (2, 8, 2)),
        ("densenet121", {"pretrained": True}, (1, 29, 2)),
        ("vit", {**TINY_VIT, "pretrained": True}, (3, 32, 2)),
        slow("resnet50", {}, (1, 8, 3)),
        slow("densenet121", {}, (1, 29, 3)),
        slow("senet154", {}, (1, 8, 2)),
        slow("senet154", {}, (1, 8, 3)),
        slow("vit", {}, (1, 32, 2)),
        slow("resnet50", {"pretrained": True}, (1, 8, 2)),
        slow("senet154", {"pretrained": True}, (1, 8, 2)),
    ],
    ids=str,
)
def test_a_sample_depends_on_neither_its_batch_nor_the_mode(name, options, shape):
    plan = blueprint(name, options, shape)
    plan.architecture.check(plan.shape)
    torch.manual_seed(0)
    network = plan.architecture.build(plan.shape).double()
    channels, size, dims = shape
    views = torch.rand(3, channels, *[size] * dims, dtype=torch.double) * 2 - 1
    buffers = [buffer.clone() for buffer in network.buffers()]

    together = network.train().trunk(views)
    with torch.no_grad():
        alone = torch.cat([network.eval().trunk(view[None]) for view in views])

    torch.testing.assert_close(together, alone, atol=1e-6, rtol=0)
    assert together.shape == (3, network.embedding_width)
    assert together.norm(dim=1).tolist() == pytest.approx([EMBEDDING_NORM] * 3, rel=0.01)
    assert not torch.allclose(together[0], together[1])
    assert all(map(torch.equal, buffers, network.buffers()))
    assert not any(isinstance(layer, nn.Dropout) and layer.p for layer in network.modules())
    network.head(together).sum().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnet18", {}),
        ("resnet18", {"pretrained": True}),
        ("densenet121", {}),
        ("densenet121", {"pretrained": True}),
        ("vit", TINY_VIT),
        ("vit", {**TINY_VIT, "pretrained": True}),
        slow("resnet50", {}),
        slow("senet154", {}),
    ],
    ids=str,
)
def test_a_patients_clipped_gradient_equals_autograds(name, options):
    plan = blueprint(name, options)
    torch.manual_seed(0)
    network = plan.architecture.build(plan.shape)
    view, one = torch.rand(1, 1, 32, 32) * 2 - 1, torch.ones(1)
    loss = nn.functional.binary_cross_entropy_with_logits(network(view), one)
    plain = torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(network.parameters()))])

    gradients = Gradients(network, penalty=GradientPenalty(), clip_norm=1, mixed_precision=False)
    clipped, _ = gradients(view, one, one, torch.arange(1))

    assert (clipped - plain / plain.double().norm()).norm() < 1e-3


@pytest.mark.parametrize(
    ("name", "options", "shape", "fix"),
    [
        ("densenet121", {}, (1, 28, 2), "at least 29"),
        ("vit", {}, (1, 40, 2), "such as 48"),
        ("vit", {}, (1, 8, 2), "such as 16"),
        ("vit", {}, (1, 256, 3), "Raise `patch`"),
        ("vit", {"pretrained": True, "patch": 8}, (1, 32, 2), "drop `patch`"),
        ("resnet18", {"pretrained": True}, (1, 32, 3), "`dims: 2`"),
        ("resnet18", {"pretrained": True}, (4, 32, 2), "at most 3 channels"),
    ],
)
def test_an_input_that_does_not_fit_is_refused_with_the_fix(name, options, shape, fix):
    plan = blueprint(name, options, shape)
    with pytest.raises(ValueError, match=fix):
        plan.architecture.check(plan.shape)


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "densenet121", "senet154", "vit"])
@pytest.mark.parametrize("pretrained", [None, True, "/srv/weights"])
def test_it_arrives_equal_and_hashable(name, pretrained):
    sent = blueprint(name, {"pretrained": pretrained})
    assert {sent, decode(encode(sent), Blueprint)} == {sent}


def test_reading_a_plan_and_looking_for_its_weights_load_no_torch():
    script = """
import sys
from fedmarker.errors import FedmarkerError
from fedmarker.networks.catalog import NETWORKS
try:
    NETWORKS["vit"](pretrained=True).require_weights()
except FedmarkerError:
    pass
print(*{"torch", "monai", "timm"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.split() == []
