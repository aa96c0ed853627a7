import numpy as np
import pytest
import torch

from fedmarker.features.radiomics import engine
from fedmarker_client.check import machine
from fedmarker_client.check.samples import References, phantom
from tests.features.oracle import disagreements, pyradiomics


def failures(device="cpu"):
    return {v.name: v.detail for v in machine.check_machine(device) if not v.passed}


def test_the_reference_values_are_pyradiomics():
    assert not disagreements(References.read().features, pyradiomics(*phantom()))


def test_a_sound_machine_passes_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    verdicts = machine.check_machine("auto")
    assert [verdict.passed for verdict in verdicts] == [True] * 6
    assert "CPU" in verdicts[0].detail


def test_a_named_gpu_must_be_there():
    assert "device: cpu" in failures("cuda:99").pop("GPU")


@pytest.mark.parametrize("syntax", machine.DECODERS)
def test_each_decoder_is_judged_alone(monkeypatch, syntax):
    read = machine.read_frames

    def off_by_one(path, indices):
        return (frame + (path.name == syntax) for frame in read(path, indices))

    monkeypatch.setattr(machine, "read_frames", off_by_one)
    assert list(failures()) == [f"{machine.DECODERS[syntax]} decoder"]


def test_a_feature_that_is_slightly_wrong_is_named(monkeypatch):
    extract = engine.extract_features
    error = np.where(np.arange(851) == 10, 1.0001, 1)
    monkeypatch.setattr(engine, "extract_features", lambda *given: extract(*given) * error)
    assert "1 of 851 values differ: original_shape_Sphericity" in failures()["Phantom features"]
