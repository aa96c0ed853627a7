import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from fedmarker.networks.architecture import InputShape
from fedmarker.networks.restransnet import ResTransNet


def test_the_default_has_the_papers_size():
    network = ResTransNet().build(InputShape(1, 128, 2))
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(5.6e6, rel=0.02)
    assert network.trunk.tokens.positions.shape == (1, 65, 192)
    assert len(network.trunk.blocks) == 12


@pytest.mark.parametrize("preset", ["paper", "small"])
@pytest.mark.parametrize("shape", [(1, 8, 2), (3, 33, 2), (1, 100, 2), (2, 8, 3), (1, 21, 3)])
def test_any_crop_gives_a_logit_that_depends_on_that_view_alone(preset, shape):
    shape, architecture = InputShape(*shape), ResTransNet(preset=preset)
    architecture.check(shape)
    network = architecture.build(shape)
    views = torch.randn(2, shape.channels, *[shape.size] * shape.dims)
    assert network.trunk(views).shape == (2, network.embedding_width)
    torch.testing.assert_close(network(views)[:1], network(views[:1]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("preset", ["paper", "small"])
def test_sgd_soon_learns_to_tell_a_large_disc_from_a_small_one(preset):
    torch.manual_seed(0)
    network = ResTransNet(preset=preset).build(InputShape(1, 16, 2))
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9)
    labels, axis = torch.arange(16.0) % 2, torch.linspace(-1, 1, 16)
    discs = axis[:, None].hypot(axis) < 0.3 + 0.3 * labels.view(-1, 1, 1, 1)
    for _ in range(50):
        logits = network(discs + 0.3 * torch.randn(discs.shape))
        loss = functional.binary_cross_entropy_with_logits(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.1


def test_it_refuses_pretrained_weights_and_tiny_crops():
    with pytest.raises(ValueError, match="no pretrained weights"):
        ResTransNet(pretrained="true").check(InputShape(1, 32, 2))
    with pytest.raises(ValueError, match="at least 8, not 4"):
        ResTransNet().check(InputShape(1, 4, 2))


def test_its_options_do_not_load_torch():
    code = "import sys, fedmarker.networks.restransnet; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
