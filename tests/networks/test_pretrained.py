import json
import os
import shutil

import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError
from fedmarker.federation.wire import decode, encode
from fedmarker.networks.architecture import InputShape
from fedmarker.networks.baselines import ResNet18, ResNet50, ViT
from fedmarker.networks.blueprint import Blueprint
from fedmarker.networks.linear_head import EMBEDDING_NORM
from fedmarker.networks.runtime import initial_parameters, runtime_for
from fedmarker.networks.weights import fetch
from fedmarker.study.plan import Plan

NAME = "resnet18.a1_in1k"
SHAPE = InputShape(1, 48, 2)


@pytest.fixture(scope="module")
def fetched():
    try:
        return fetch(NAME)
    except FedmarkerError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def save(folder, architecture):
    """A timm model whose statistics and normalisation are far from the defaults."""
    torch.manual_seed(0)
    model = timm.create_model(architecture, num_classes=7)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    folder.mkdir(exist_ok=True)
    save_file(model.state_dict(), folder / "model.safetensors")
    colours = {"mean": [0.2, 0.4, 0.6], "std": [0.3, 0.2, 0.1]}
    config = {"architecture": architecture, "pretrained_cfg": colours}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def assert_site_matches_timm(architecture, folder, name, shape=SHAPE, remove=False, **options):
    """The coordinator reads the files; the site has only the blueprint and the flat arrays."""
    colours = json.loads((folder / "config.json").read_text())["pretrained_cfg"]
    mean, std = (torch.tensor(colours[key]).view(3, 1, 1) for key in ("mean", "std"))
    overlay = {"file": str(folder / "model.safetensors"), "custom_load": False}
    reference = timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0, **options
    )
    torch.manual_seed(1)
    views = torch.rand(3, shape.channels, shape.size, shape.size) * 2 - 1
    with torch.no_grad():
        features = reference.eval()(((views.expand(-1, 3, -1, -1) + 1) / 2 - mean) / std)
    features -= features.mean(1, keepdim=True)

    blueprint = Blueprint(architecture=architecture, shape=shape, freeze_trunk=True)
    parameters = initial_parameters(blueprint, seed=0)
    if remove:
        shutil.rmtree(folder)
    site = runtime_for(decode(encode(blueprint), Blueprint), "cpu")
    site.load(parameters)
    expected = EMBEDDING_NORM * features / features.norm(dim=1, keepdim=True)
    torch.testing.assert_close(site.network.train().trunk(views), expected, atol=1e-4, rtol=1e-4)
    assert len(parameters.weights) == site.network.embedding_width + 1


@pytest.mark.parametrize("channels", [1, 3])
def test_real_weights_give_timms_features(fetched, channels):
    shape = SHAPE._replace(channels=channels)
    assert_site_matches_timm(ResNet18(pretrained=True), fetched, NAME, shape)


@pytest.mark.parametrize(
    ("network", "options", "name", "timm_options"),
    [
        ("densenet121", {}, "densenet121", {}),
        ("vit", {"preset": "tiny"}, "vit_tiny_patch16_224", {"img_size": SHAPE.size}),
        pytest.param("senet154", {}, "senet154", {}, marks=pytest.mark.slow),
    ],
)
def test_a_folder_gives_timms_features_at_a_site_without_it(
    tmp_path, empty_cache, network, options, name, timm_options
):
    folder = save(tmp_path / "weights", name)
    architecture = {network: {**options, "pretrained": str(folder)}}
    assert_site_matches_timm(architecture, folder, name, remove=True, **timm_options)


def test_a_folders_path_stays_with_the_coordinator(tmp_path):
    folder = save(tmp_path / "unpublished", "resnet18")
    models = {"deep": {"network": {"resnet18": {"pretrained": str(folder)}}}}
    plan = Plan(name="s", sites={"train": ["a"]}, outcome="y", models=models)
    model, offer = plan.models["deep"], plan.model_dump_json()
    model.network.require_weights()
    assert "unpublished" not in f"{offer}{model.steps()}{encode(model.blueprint())}"
    at_site = Plan.model_validate_json(offer)
    assert at_site.hash == plan.hash
    with pytest.raises(FedmarkerError, match="folder's path"):
        at_site.models["deep"].network.require_weights()


def test_missing_weights_name_the_command(empty_cache):
    with pytest.raises(FedmarkerError, match=r"fedmarker weights fetch resnet50\.a1_in1k$"):
        ResNet50(pretrained="true").require_weights()
    ResNet50(pretrained="false").require_weights()


@pytest.mark.parametrize("written", [NAME, f"timm/{NAME}", f" hf_hub:timm/{NAME}"])
def test_a_name_may_be_pasted_from_the_hub(written):
    assert ResNet18(pretrained=written).pretrained == NAME


@pytest.mark.parametrize(
    ("kind", "written", "fix"),
    [
        (ResNet50, NAME, "such as resnet50.a1_in1k"),
        (ResNet50, "resnet50", "with its tag"),
        (ResNet50, "", "with its tag"),
        (ViT, "vit_base_patch32_224.augreg_in21k", "such as vit_base_patch16_224"),
    ],
)
def test_a_wrong_name_is_refused(kind, written, fix):
    with pytest.raises(ValueError, match=fix):
        kind(pretrained=written)


def test_a_vits_weights_choose_its_preset():
    assert ViT(pretrained="vit_tiny_patch16_224.augreg_in21k").preset == "tiny"


def rewrite(folder, change):
    tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors")


def rename_architecture(folder):
    config = folder / "config.json"
    config.write_text(config.read_text().replace("resnet18", "resnet34"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save(tmp_path_factory.mktemp("weights"), "resnet18")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "model.bin"), "no model.safetensors in"),
        (lambda f: (f / "config.json").write_text("{"), "not the config of a timm model"),
        (rename_architecture, "describes a resnet34"),
        (lambda f: os.truncate(f / "model.safetensors", 2**20), "is damaged"),
        (lambda f: rewrite(f, lambda t: t.pop("bn1.running_var")), "does not hold the tensors"),
        (lambda f: rewrite(f, lambda t: t["bn1.bias"].fill_(torch.nan)), "NaN"),
    ],
)
def test_a_bad_folder_is_refused(saved, tmp_path, damage, message):
    folder = shutil.copytree(saved, tmp_path / "weights")
    damage(folder)
    architecture = ResNet18(pretrained=str(folder))
    with pytest.raises(FedmarkerError, match=message):
        architecture.load_pretrained(architecture.build(SHAPE), SHAPE)


def run_fetch(name):
    return CliRunner().invoke(build_app(), ["weights", "fetch", name], catch_exceptions=False)


def test_the_command_prints_a_folder_that_a_plan_can_name(fetched):
    folder = run_fetch(NAME).stdout.strip()
    assert folder == str(fetched)
    ResNet18(pretrained=folder).require_weights()


@pytest.mark.parametrize(("name", "fix"), [("resnet18", "with its tag"), (NAME, "another machine")])
def test_the_command_explains_a_failure(empty_cache, name, fix):
    with pytest.raises(FedmarkerError, match=fix):
        run_fetch(name)
