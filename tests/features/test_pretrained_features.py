import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from scipy.ndimage import gaussian_filter
from scipy.stats import rankdata
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import CaseError, LocalError
from fedmarker.features.cohort import extract_cohort
from fedmarker.features.pretrained import Pretrained
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.equalising import equalise
from fedmarker.imaging.reading import read_case
from fedmarker.networks import weights

RESNET = Pretrained(network="resnet50")
COLOURS = {"mean": [0.2, 0.4, 0.6], "std": [0.3, 0.2, 0.1]}
AS_PUBLISHED = {"inception_v3": {"aux_logits": True}}
VOXELS = np.random.default_rng(0).integers(-200, 300, (6, 230, 230), np.int16)


def save(store, name):
    """Random weights, with BatchNorm statistics that are not the initial ones."""
    torch.manual_seed(0)
    architecture = name.partition(".")[0]
    model = timm.create_model(architecture, num_classes=7, **AS_PUBLISHED.get(architecture, {}))
    for key, tensor in model.state_dict().items():
        if tensor.ndim == 1:
            tensor.uniform_(*((0.5, 1) if key.endswith(("var", "weight")) else (-0.1, 0.1)))
    (store / name).mkdir()
    save_file(model.state_dict(), store / name / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": COLOURS}
    (store / name / "config.json").write_text(json.dumps(config))
    return model.eval()


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    store = tmp_path_factory.mktemp("weights")
    return store, save(store, RESNET.weights)


@pytest.fixture(autouse=True)
def offline(resnet, tmp_path, monkeypatch):
    monkeypatch.setenv("FEDMARKER_WEIGHTS", str(resnet[0]))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def own_copy(resnet, tmp_path, monkeypatch):
    monkeypatch.setenv("FEDMARKER_WEIGHTS", str(shutil.copytree(resnet[0], tmp_path / "copy")))
    return tmp_path / "copy" / RESNET.weights


def write(folder, areas, voxels=VOXELS, orientation="LPS"):
    """`areas` gives half the side of each slice's square ROI."""
    roi = np.zeros(voxels.shape, np.uint8)
    for z, half in enumerate(areas):
        roi[z, 114 - half : 114 + half, 116 - half : 116 + half] = 1
    folder.mkdir(exist_ok=True)
    for name, array in (("image", voxels), ("mask", roi)):
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing((1, 1, 3))
        sitk.WriteImage(sitk.DICOMOrient(volume, orientation), folder / f"{name}.nrrd")
    return CaseFiles(folder / "image.nrrd", folder / "mask.nrrd")


def pictures(count):
    return list(np.random.default_rng(1).uniform(-1, 1, (count, 3, 96, 96)).astype(np.float32))


def assert_gives_timms_features(extractor, model, inputs):
    mean, std = (torch.tensor(COLOURS[key]).view(3, 1, 1) for key in ("mean", "std"))
    pool = timm.layers.SelectAdaptivePool2d(pool_type="max", flatten=True)
    for picture, row in zip(inputs, extractor.load("cpu").finish(inputs), strict=True):
        with torch.no_grad():
            maps = model.forward_features(((torch.tensor(picture)[None] + 1) / 2 - mean) / std)
        expected = pool(maps)[0].numpy()
        assert len(extractor.names()) == len(expected)
        assert expected.std() > 0
        np.testing.assert_allclose(row, expected, rtol=1e-4, atol=1e-5 * expected.max())


def test_batches_give_what_timm_gives_one_at_a_time(resnet):
    assert_gives_timms_features(RESNET, resnet[1], pictures(6))


@pytest.mark.parametrize(
    "network",
    [
        "inception_v3",
        "xception",
        {"network": "xception", "weights": "legacy_xception.tf_in1k"},
        *(
            pytest.param(n, marks=pytest.mark.slow)
            for n in ("inception_resnet_v2", "vgg16", "vgg19")
        ),
    ],
)
def test_the_other_networks_give_timms_features(tmp_path, monkeypatch, network):
    monkeypatch.setenv("FEDMARKER_WEIGHTS", str(tmp_path))
    extractor = Pretrained.model_validate(network)
    model = save(tmp_path, extractor.weights)
    model.aux_logits = False
    assert_gives_timms_features(extractor, model, pictures(2))


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SAL"])
@pytest.mark.parametrize(
    ("areas", "slices"),
    [
        ([0, 2, 3, 5, 4, 1], [2, 3, 4]),
        ([0, 5, 4, 3, 2, 0], [1, 2, 3]),
        ([0, 0, 4, 4, 0, 0], [1, 2, 3]),
        ([0, 0, 0, 0, 0, 4], [4, 5, 5]),
    ],
)
def test_the_picture_whatever_the_files_axes(tmp_path, orientation, areas, slices):
    case = read_case(write(tmp_path, areas, orientation=orientation))
    windowed = np.clip((VOXELS[slices, 2:226, 4:228] - 60) / 150, -1, 1)
    plain = Pretrained(network="resnet50", equalise=False, denoise_px=0)
    np.testing.assert_allclose(plain.picture(case), windowed, atol=1e-6)
    expected = [gaussian_filter(part, 1) for part in equalise(windowed)]
    np.testing.assert_allclose(RESNET.picture(case), expected, atol=1e-5)


def test_equalising_gives_each_grey_its_rank_whatever_the_padding():
    greys = np.random.default_rng(0).binomial(254, 0.2, 5000) + 1
    picture = greys / 127.5 - 1
    expected = 2 * rankdata(greys, "max") / greys.size - 1
    np.testing.assert_allclose(equalise(picture), expected, atol=1e-6)
    padded = equalise(np.pad(picture, 900, constant_values=-1))
    np.testing.assert_allclose(padded, np.pad(expected, 900, constant_values=-1), atol=1e-6)
    assert (equalise(np.full(4, -1.0)) == -1).all()


def test_a_bad_case_does_not_stop_the_others(tmp_path):
    broken = np.where(VOXELS == 7, np.nan, VOXELS).astype(np.float32)
    cases = [
        write(tmp_path / "first", [0, 2, 3, 2]),
        write(tmp_path / "nan", [0, 2, 3, 2], broken),
        write(tmp_path / "empty", []),
        write(tmp_path / "last", [0, 0, 0, 2, 3, 2]),
    ]
    first, nan, empty, last = extract_cohort(cases, RESNET, cache=tmp_path, description="")
    assert nan.code == "non_finite_voxels"
    assert isinstance(empty, CaseError)
    alone = RESNET.load("cpu").finish([RESNET.picture(read_case(cases[3]))])[0]
    np.testing.assert_allclose(last, alone, rtol=1e-4, atol=1e-5 * alone.max())
    assert not np.allclose(first, last, rtol=1e-3)


def test_settings_survive_json_and_load_no_torch():
    written = {"network": "vgg16", "weights": "timm/vgg16.tv_in1k", "window": {"level": -600}}
    extractor = Pretrained.model_validate(written)
    assert len({extractor, Pretrained.model_validate_json(extractor.model_dump_json())}) == 1
    assert Pretrained.model_validate("resnet50") == RESNET
    script = (
        "import sys; from fedmarker.features.pretrained import Pretrained as P;"
        "p = P(network='resnet50'); p.names(); p.fingerprint(); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("written", "fix"),
    [
        ("ResNet-50", "Did you mean 'resnet50'"),
        ({"network": "vgg16", "weights": "vgg19.tv_in1k"}, "such as vgg16.tv_in1k"),
        ({"network": "vgg16", "weights": "./weights"}, "holds no path"),
        ({"network": "vgg16", "weights": "vgg16.a/../../b"}, "holds no path"),
    ],
)
def test_wrong_settings_are_refused(written, fix):
    with pytest.raises(ValueError, match=fix):
        Pretrained.model_validate(written)


def rewrite(folder, value):
    tensors = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    tensors["bn1.running_var"].fill_(value)
    save_file(tensors, folder / "model.safetensors")


def test_the_fingerprint_follows_settings_and_content_but_not_place(resnet, own_copy, monkeypatch):
    seen = [RESNET.fingerprint(), Pretrained(network="resnet50", denoise_px=2).fingerprint()]
    rewrite(own_copy, 2)
    seen.append(RESNET.fingerprint())
    config = own_copy / "config.json"
    config.write_text(config.read_text().replace("0.4", "0.5"))
    assert len({*seen, RESNET.fingerprint()}) == 4
    monkeypatch.setenv("FEDMARKER_WEIGHTS", str(resnet[0]))
    assert RESNET.fingerprint() == seen[0]


def test_missing_weights_give_the_command():
    with pytest.raises(LocalError, match=r"fedmarker weights fetch vgg19\.tv_in1k$") as caught:
        Pretrained(network="vgg19").fingerprint()
    assert "fedmarker weights fetch" in str(SiteRefusedError({"a": caught.value.code}))


@pytest.mark.parametrize(
    "damage", [lambda f: os.truncate(f / "model.safetensors", 2**20), lambda f: rewrite(f, -1)]
)
def test_bad_weights_stop_the_site_and_blame_no_patient(own_copy, damage):
    damage(own_copy)
    with pytest.raises(LocalError) as caught:
        RESNET.load("cpu").finish(pictures(1))
    assert (type(caught.value), caught.value.code) == (LocalError, "bad_weights")


def test_fetch_takes_a_short_name_and_fills_an_offline_folder(resnet, tmp_path, monkeypatch):
    expected = RESNET.fingerprint()
    monkeypatch.setattr(weights, "fetch", lambda name: resnet[0] / name)
    arguments = ["weights", "fetch", "resnet50", "--out", str(tmp_path / "disk")]
    CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    monkeypatch.setenv("FEDMARKER_WEIGHTS", str(tmp_path / "disk"))
    assert RESNET.fingerprint() == expected
