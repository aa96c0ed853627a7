import pytest
import torch
from torch.nn import functional

from fedmarker.federation.wire import decode, encode
from fedmarker.networks.architecture import InputShape
from fedmarker.networks.attention_cnn import AttentionCnn
from fedmarker.networks.blueprint import Blueprint
from tests.networks.gradient_reference import DEVICES, batch
from tests.networks.test_gradients_layers import check
from tests.networks.test_pretrained import assert_site_matches_timm, save


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def awake(shape, **options):
    """Layers that start at zero would hide their branches."""
    architecture = AttentionCnn(**options)
    architecture.check(shape)
    torch.manual_seed(0)
    network = architecture.build(shape)
    for parameter in network.parameters():
        if not parameter.any():
            parameter.data.normal_(std=0.05)
    return network


@pytest.mark.parametrize("trunk", ["resnet18", slow("resnet50")])
def test_at_the_start_it_gives_the_pretrained_resnets_features(tmp_path, trunk):
    folder = save(tmp_path / "weights", trunk)
    architecture = {"attention_cnn": {"trunk": trunk, "pretrained": str(folder)}}
    assert_site_matches_timm(architecture, folder, trunk, InputShape(3, 48, 2), remove=True)


@pytest.mark.parametrize(
    ("channels", "size", "options"),
    [
        (1, 32, {}),
        (2, 45, {"pretrained": True}),
        (3, 224, {}),
        slow(3, 32, {"trunk": "resnet50"}),
    ],
    ids=str,
)
def test_a_sample_depends_on_neither_its_batch_nor_the_mode(channels, size, options):
    network = awake(InputShape(channels, size, 2), **options)
    views = torch.rand(2, channels, size, size) * 2 - 1
    with torch.no_grad():
        together = network.train().trunk(views)
        alone = torch.cat([network.eval().trunk(view[None]) for view in views])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)
    assert together.shape == (2, network.head.in_features)
    assert not torch.allclose(together[0], together[1], atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "options", [{}, {"pretrained": True}, slow({"trunk": "resnet50"})], ids=str
)
def test_clipping_and_the_penalty_equal_the_loop_in_one_pass(device, options):
    network = awake(InputShape(3, 32, 2), **options).to(device)
    data = batch([1, 3], (3, 32, 32), 0, device)
    assert check(network, data, 1e-3) <= 1
    # The ResNet's gradient is the larger by far, and could hide an error in the added blocks.
    network.trunk.features.model.requires_grad_(False)
    network.head.requires_grad_(False)
    assert check(network, data, 1e-3) <= 1


def test_every_added_parameter_learns_from_the_second_step():
    torch.manual_seed(0)
    network = AttentionCnn().build(InputShape(1, 32, 2))
    views, labels, *_ = batch([1, 1], (1, 32, 32))
    optimizer = torch.optim.SGD(network.parameters(), 0.01)
    for _ in range(2):
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(network(views), labels).backward()
        optimizer.step()
    added = dict(network.trunk.features.added.named_parameters())
    assert {name.split(".")[1] for name in added} == {
        "mixed",
        "channel",
        "spatial",
        "self_attention",
    }
    assert [name for name, parameter in added.items() if not parameter.grad.any()] == []


def test_named_weights_choose_the_trunk_and_arrive():
    architecture = {"attention_cnn": {"pretrained": "resnet50.a1_in1k"}}
    sent = Blueprint(architecture=architecture, shape=InputShape(3, 224, 2), freeze_trunk=False)
    assert {sent, decode(encode(sent), Blueprint)} == {sent}
    assert sent.architecture.describe() == "ResNet-50 attention CNN (pretrained: resnet50.a1_in1k)"


@pytest.mark.parametrize(
    ("options", "shape", "fix"),
    [
        ({}, (1, 32, 3), "`dims: 2`"),
        ({}, (4, 32, 2), "at most 3 channels"),
        ({}, (1, 31, 2), "at least 32"),
        ({"trunk": "resnet5"}, (1, 32, 2), "Did you mean 'resnet50'"),
        ({"trunk": "resnet18", "pretrained": "resnet50.a1_in1k"}, (1, 32, 2), "resnet18.a1_in1k"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_fix(options, shape, fix):
    with pytest.raises(ValueError, match=fix):
        AttentionCnn(**options).check(InputShape(*shape))
