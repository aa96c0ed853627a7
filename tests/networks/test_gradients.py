"""Every test here also runs on the GPU where there is one."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from fedmarker.networks import view_gradients
from fedmarker.networks.architecture import InputShape
from fedmarker.networks.gradients import Gradients
from fedmarker.networks.network import Network
from fedmarker.networks.restransnet import ResTransNet
from fedmarker.networks.settings import GradientPenalty
from tests.networks.gradient_reference import DEVICES, batch, distance, looped, without_tf32

pytestmark = pytest.mark.parametrize("device", DEVICES)

SHAPE = (1, 16, 16)
PENALTIES = [None, GradientPenalty(threshold=0.98), GradientPenalty(threshold=0.98, scope="head")]


@pytest.fixture(autouse=True, scope="module")
def _full_precision():
    with without_tf32():
        yield


def small(device, dims=2):
    torch.manual_seed(0)
    return ResTransNet(preset="small").build(InputShape(1, 16, dims)).to(device)


def error(network, data, *, mixed_precision=False, **options):
    gradient, _ = Gradients(network, mixed_precision=mixed_precision, **options)(*data)
    return distance(gradient, looped(network, *data, **options))


@pytest.mark.parametrize("clip_norm", [None, 0.5, 1e3])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_it_equals_a_loop_while_weights_and_batch_sizes_change(device, penalty, clip_norm):
    network, options = small(device), {"penalty": penalty, "clip_norm": clip_norm}
    gradients = Gradients(network, mixed_precision=False, **options)
    for seed, counts in enumerate([[1, 4, 2, 3], [1], [5, 4], [3, 3, 1, 3]]):
        views, labels, weights, _ = data = batch(counts, SHAPE, seed, device)
        gradient, loss = gradients(*data)
        assert distance(gradient, looped(network, *data, **options)) < 2e-4
        losses = functional.binary_cross_entropy_with_logits(network(views), labels, weights)
        assert loss.item() == pytest.approx((losses / weights.mean()).item(), rel=1e-5)
        for parameter in network.parameters():
            parameter.data.add_(torch.randn_like(parameter), alpha=0.01)


@pytest.mark.parametrize("clip_norm", [None, 0.5])
def test_the_penalty_matters_on_these_batches(device, clip_norm):
    network, data = small(device), batch([1, 4, 2, 3], SHAPE, 0, device)
    plain, whole, head = (looped(network, *data, penalty=p, clip_norm=clip_norm) for p in PENALTIES)
    assert min(distance(plain, whole), distance(whole, head)) > 0.02


@pytest.mark.parametrize("clip_norm", [None, 0.5])
@pytest.mark.parametrize("penalty", [None, GradientPenalty(threshold=-0.3)])
@pytest.mark.parametrize("case", ["3d", "frozen trunk", "bfloat16", "no room", "many views"])
def test_other_set_ups_equal_the_loop(device, case, penalty, clip_norm, monkeypatch):
    dims, mixed = 3 if case == "3d" else 2, case == "bfloat16"
    network = small(device, dims)
    network.trunk.requires_grad_(case != "frozen trunk")
    if case == "no room":
        monkeypatch.setattr(view_gradients, "MATRIX_BYTES", 2**18)
    counts = [20, 9, 41, 1, 2] if case == "many views" else [2, 4, 3]
    data = batch(counts, (1, *[16] * dims), 1, device)
    found = error(network, data, penalty=penalty, clip_norm=clip_norm, mixed_precision=mixed)
    assert found < (0.15 if mixed else 2e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_clipped_sum_equals_opacus(device):
    from tests.networks.opacus_peer import opacus_step

    network, (views, labels, _, patients) = small(device), batch([1] * 8, SHAPE, 0, device)
    gradients = Gradients(network, penalty=None, clip_norm=2.0, mixed_precision=False)
    gradient, _ = gradients(views, labels, torch.ones_like(labels), patients)
    step, moved = opacus_step(network, "hooks", clip_norm=2.0, noise=0, batch_size=8, lr=8)
    step(views, labels)
    before, after = map(nn.utils.parameters_to_vector, (network.parameters(), moved))
    assert distance(gradient, (before - after).detach()) < 1e-4


@pytest.mark.parametrize("mixed_precision", [False, True])
@pytest.mark.parametrize("penalty", PENALTIES[:2])
def test_one_more_patient_moves_the_sum_by_at_most_the_clip_norm(device, penalty, mixed_precision):
    gradients = Gradients(
        small(device), penalty=penalty, clip_norm=0.01, mixed_precision=mixed_precision
    )

    @settings(max_examples=12, deadline=None, derandomize=True, database=None)
    @given(
        others=st.lists(st.integers(1, 6), min_size=1, max_size=8),
        slices=st.sampled_from([1, 2, 7, 31, 140]),
        place=st.integers(0, 8),
        weight=st.sampled_from([1, 1e6]),
        spoilt=st.sampled_from([0, 0, 0, torch.nan, torch.inf]),
    )
    def check(others, slices, place, weight, spoilt):
        place = min(place, len(others))
        data = batch([*others[:place], slices, *others[place:]], SHAPE, slices, device)
        views, labels, weights, patients = data
        added = patients == place
        weights[added] *= weight
        views[added.nonzero()[0]] += spoilt
        rest = patients[~added].unique(return_inverse=True)[1]
        without = gradients(views[~added], labels[~added], weights[~added], rest)[0].double()
        moved = (gradients(*data)[0] - without).norm() / 0.01
        assert moved < 1e-4 if spoilt else 0.99 < moved <= 1 + 1e-5

    check()


@pytest.mark.parametrize("mixed_precision", [False, True])
@pytest.mark.parametrize("gap", [0, 1e-6, 1e-4, 1e-2])
def test_views_that_cancel_stay_within_the_clip_norm(device, gap, mixed_precision):
    network = Network(nn.Flatten(), nn.Linear(256, 1, bias=False), 256).to(device)
    nn.init.zeros_(network.head.weight)
    views, labels, weights, patients = batch([2], SHAPE, 0, device)
    views[1] = -views[0] + gap * views[1]
    gradients = Gradients(network, penalty=None, clip_norm=1.0, mixed_precision=mixed_precision)
    assert gradients(views, labels, weights * 1e9, patients)[0].norm() <= 1


@pytest.mark.parametrize("penalty", PENALTIES)
def test_without_a_clip_a_gradient_that_is_not_finite_shows(device, penalty):
    data = batch([2, 2], SHAPE, 0, device)
    data[0][1] = torch.nan
    gradients = Gradients(small(device), penalty=penalty, clip_norm=None, mixed_precision=False)
    assert not gradients(*data)[0].isfinite().all()
