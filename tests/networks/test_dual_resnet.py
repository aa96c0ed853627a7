import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from fedmarker.errors import FedmarkerError
from fedmarker.federation.wire import decode, encode
from fedmarker.networks.architecture import InputShape
from fedmarker.networks.blueprint import Blueprint
from fedmarker.networks.dual_resnet import DualResNet18
from fedmarker.networks.dual_resnet_layers import AsymmetricNonLocal
from fedmarker.networks.gradients import Gradients
from fedmarker.networks.runtime import initial_parameters, runtime_for
from fedmarker.networks.settings import GradientPenalty
from fedmarker.networks.tape import Tape
from fedmarker.networks.weights import locate
from tests.networks.gradient_reference import DEVICES, batch, distance, looped, without_tf32
from tests.networks.test_pretrained import NAME, fetched, save  # noqa: F401

SHAPE = InputShape(channels=2, size=18, dims=3)
VIEW = (2, 18, 18, 18)


def small():
    torch.manual_seed(0)
    return DualResNet18(preset="small").build(SHAPE)


def step(network, data, penalty=None, clip_norm=None):
    gradients = Gradients(network, penalty=penalty, clip_norm=clip_norm, mixed_precision=False)
    return gradients(*data)[0]


def test_each_cube_gives_its_centre_to_one_backbone():
    network, seen = small(), []
    network.trunk.features.backbone.register_forward_pre_hook(lambda _, args: seen.extend(args))
    views = torch.randn(1, 2, 36, 36, 36)
    network(views)
    assert torch.equal(torch.cat(seen, 1), views[..., 2:34, 2:34, 2:34])


def test_a_score_depends_on_both_cubes_and_on_no_other_patient():
    network, views = small().train(), torch.randn(3, *VIEW, requires_grad=True)
    network(views)[1].backward()
    assert views.grad.flatten(2).any(2).tolist() == [[False] * 2, [True] * 2, [False] * 2]
    assert not list(network.buffers())


def test_fusion_is_attention_from_each_place_to_the_scans_mean_and_octants():
    torch.manual_seed(0)
    fusion, (tumour, scan) = AsymmetricNonLocal(8), 3 * torch.randn(2, 1, 8, 4, 4, 4)
    halves = slice(0, 2), slice(2, 4)
    regions = [scan[0], *(scan[0, :, z, y, x] for z in halves for y in halves for x in halves)]
    regions = torch.stack([region.mean((1, 2, 3)) for region in regions])
    place = tumour[0, :, 1, 2, 3]
    attention = (fusion.key(regions) @ fusion.query(place) / 4**0.5).softmax(0)
    expected = place + fusion.out(attention @ fusion.value(regions))
    torch.testing.assert_close(fusion(tumour, scan)[0, :, 1, 2, 3], expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "options",
    [
        {"clip_norm": 0.1},
        {"penalty": GradientPenalty()},
        {"penalty": GradientPenalty(scope="head"), "clip_norm": 0.1},
    ],
)
def test_a_step_equals_a_loop_over_patients(device, options):
    network, data = small().to(device), batch([1, 3, 1], VIEW, device=device)
    with without_tf32():
        assert distance(step(network, data, **options), looped(network, *data, **options)) < 1e-3


def test_a_patient_moves_a_private_step_by_one_clip_over_both_pathways():
    network, data = small(), batch([1, 1, 1], VIEW)
    added = step(network, data, clip_norm=0.1) - step(network, [x[:2] for x in data], clip_norm=0.1)
    assert added.norm() == pytest.approx(0.1, rel=1e-3)

    # The same patient through two copies of the backbone, whose gradients are then added.
    twin, features = small().trunk.features.backbone, network.trunk.features
    tumour, scan = data[0][2:, :, 1:17, 1:17, 1:17].chunk(2, 1)
    fused = features.fusion(features.backbone(tumour), twin(scan)).mean((2, 3, 4))
    logit = network.head(network.trunk.norm(fused))[0]
    functional.binary_cross_entropy_with_logits(logit, data[1][2:]).backward()
    near, far = (torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (network, twin))
    both = near + functional.pad(far, (0, len(near) - len(far)))
    assert distance(added, 0.1 * both / both.norm()) < 1e-3
    assert distance(added, 0.1 * near / near.norm()) > 0.05


@pytest.mark.parametrize("options", [{"preset": "small"}, {"pretrained": True}])
def test_the_tape_covers_every_parameter(options):
    network = DualResNet18(**options).build(SHAPE)
    with Tape(list(network.parameters()), views=3) as tape:
        logits = network(torch.randn(3, 2, 12, 12, 12))
    terms, missed = tape.backward(logits.sum())
    assert not missed
    for name, parameter in network.named_parameters():
        assert len(terms[parameter]) == (2 if "backbone" in name else 1)


@pytest.mark.parametrize("shape", [(1, 36, 3), (2, 36, 2), (2, 8, 3)])
def test_a_wrong_crop_is_shown_the_right_one(shape):
    with pytest.raises(ValueError, match="dims: 3, size: 36, whole_scan: true"):
        DualResNet18().check(InputShape(*shape))


def test_the_small_preset_refuses_pretrained_weights():
    with pytest.raises(ValueError, match="only `preset: paper`"):
        DualResNet18(preset="small", pretrained=True).check(SHAPE)


def backbone_at_a_site(source):
    architecture = DualResNet18(pretrained=str(source))
    blueprint = Blueprint(architecture=architecture, shape=SHAPE, freeze_trunk=False)
    site = runtime_for(decode(encode(blueprint), Blueprint), "cpu")
    site.load(initial_parameters(blueprint, seed=0))
    return site.network.train().trunk.features.backbone


def test_inflated_weights_give_timms_maps_on_equal_slices(fetched):  # noqa: F811
    file, colours = locate(NAME, "resnet18")
    reference = timm.create_model("resnet18").eval()
    reference.load_state_dict(load_file(file))
    for layer in (reference.conv1, reference.layer4[0].conv1, reference.layer4[0].downsample[0]):
        layer.stride = (1, 1)
    torch.manual_seed(0)
    image = torch.rand(1, 1, 24, 16) * 2 - 1
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (colours.mean, colours.std))
    with torch.no_grad():
        expected = reference.forward_features(((image + 1) / 2 - mean) / std)
        maps = backbone_at_a_site(NAME)(image[:, :, None].expand(-1, -1, 16, -1, -1))
    assert expected.max() > 1
    for plane in maps.unbind(2):
        torch.testing.assert_close(plane, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.slow
def test_a_folder_may_hold_grey_3d_weights_and_must_hold_them_all(tmp_path):
    from monai.networks import nets

    folder = save(tmp_path / "weights", "resnet18")
    (folder / "config.json").write_text(
        '{"architecture": "resnet18", "pretrained_cfg": {"mean": [0, 0, 0], "std": [1, 1, 1]}}'
    )
    reference = nets.resnet18(n_input_channels=1, shortcut_type="B", bias_downsample=False)
    reference.layer4[0].conv1.stride = reference.layer4[0].downsample[0].stride = (1, 1, 1)
    cubes = torch.rand(2, 1, 16, 16, 16)
    with torch.no_grad():
        reference.train()(cubes)
        tensors = reference.eval().state_dict()
        save_file(tensors, folder / "model.safetensors")
        features = backbone_at_a_site(folder)(cubes * 2 - 1).mean((2, 3, 4))
        torch.testing.assert_close(reference.fc(features), reference(cubes), atol=1e-3, rtol=1e-3)

    del tensors["layer2.0.conv1.weight"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(FedmarkerError, match="resnet18, in 2D or 3D"):
        backbone_at_a_site(folder)
