import numpy as np
import pytest
import torch
from opacus.accountants import PRVAccountant

from fedmarker.federation.rounds import Rounds
from fedmarker.methods.noisy_count import NoisyCount
from fedmarker.networks.batches import Samples
from fedmarker.networks.local_training import LocalTraining, PrivateSteps
from fedmarker.networks.runtime import runtime_for
from fedmarker.networks.settings import TrainingSettings
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from tests.networks.scans import network_plan, scan_cohort
from tests.support import federate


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


@pytest.mark.filterwarnings("ignore:divide by zero", "ignore:Optimal order")
@pytest.mark.parametrize("train", ["ab", "a"])
def test_the_ledger_is_opacus_s_epsilon_of_the_steps_taken(tmp_path, monkeypatch, train):
    accountant, run, count, steps = PRVAccountant(), LocalTraining.run, NoisyCount.run, []

    def trained(self, round_index):
        steps.extend([(self.private.noise, self.private.sampling_rate)] * self.private.count)
        return run(self, round_index)

    def counted(self, site):
        total, variances = count(self, site)
        steps.append((round(variances.sum() ** 0.5, 9), 1.0))
        return total, variances

    monkeypatch.setattr(LocalTraining, "run", trained)
    monkeypatch.setattr(NoisyCount, "run", counted)
    private = {"privacy": {"epsilon": 3}}
    written = network_plan({"rounds": 2}, model=private, train=train, validation={"folds": 2})
    plan, transport = federate(tmp_path, written, scan_cohort(tmp_path))
    run_study(plan, Rounds(transport, plan.hash, run="0" * 32))
    for noise, rate in sorted(steps)[:: len(train)]:  # every site takes the same steps
        accountant.step(noise_multiplier=noise, sample_rate=rate)
    assert len(steps) == len(train) * 3 * (1 + 2 * 4)
    assert 2.98 < accountant.get_epsilon(1e-5) <= 3 + 1e-6
    ledger = Ledger(SiteHome(tmp_path / "sites" / "a"))
    assert ledger.total() == pytest.approx(accountant.get_epsilon(1e-5))
