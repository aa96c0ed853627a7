import numpy as np
import pytest
import torch

from fedmarker.networks.batches import Samples
from fedmarker.networks.local_training import LocalTraining, PrivateSteps
from fedmarker.networks.runtime import runtime_for
from fedmarker.networks.settings import TrainingSettings
from fedmarker.study.plan import Plan
from tests.networks.scans import network_plan


def samples(views_per_patient):
    crops = [
        np.full((views, 1, 16, 16), i, np.float16) for i, views in enumerate(views_per_patient)
    ]
    return Samples.of(crops, np.zeros(len(crops), np.int8), np.ones(2))


def test_patients_are_drawn_whole_and_at_the_sampling_rate():
    counts = [1, 5, 2, 9, 3] * 4
    drawn = np.zeros(len(counts))
    for _ in range(500):
        for batch in samples(counts).poisson(0.25, most_views=8):
            patients, views = np.unique(batch.views[:, 0, 0, 0].astype(int), return_counts=True)
            assert (
                views.tolist()
                == [counts[p] for p in patients]
                == np.bincount(batch.patients).tolist()
            )
            drawn[patients] += 1
    assert np.abs(drawn / 500 - 0.25).max() < 0.12
    assert drawn.mean() / 500 == pytest.approx(0.25, abs=0.025)


def test_an_empty_draw_still_adds_the_full_noise():
    runtime = runtime_for(Plan.model_validate(network_plan()).models["m"].blueprint(), "cpu")
    before = runtime.weights.clone()
    settings = TrainingSettings(learning_rate=1, weight_decay=0, schedule="constant")
    private = PrivateSteps(count=1, sampling_rate=0.25, clip_norm=0.5, noise=3, patients=10)
    LocalTraining(runtime, settings, samples([]), np.random.default_rng(), private).run(0)
    assert torch.std(runtime.weights - before).item() == pytest.approx(0.15, rel=0.03)
