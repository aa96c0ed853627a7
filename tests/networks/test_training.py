import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fedmarker.errors import FedmarkerError
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case
from fedmarker.networks.batches import Samples
from fedmarker.networks.local_training import LocalTraining
from fedmarker.networks.runtime import initial_parameters
from fedmarker.networks.settings import TrainingSettings
from fedmarker.networks.tasks import TrainLocally
from fedmarker.study.plan import Plan
from fedmarker.study.results import Results
from fedmarker_server.conduct import conduct_study
from fedmarker_server.report.page import render_report
from tests.networks.scans import cut_views, network_plan, scan_cohort
from tests.support import Recorder, federate, fedmarker, run, run_recorded, write_study

FULL_BATCH = {"batch_size": 1000, "augment": False, "schedule": "constant"}
PRIVATE = {"privacy": {"epsilon": 8}}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return scan_cohort(tmp_path_factory.mktemp("scans"))


def weights(study):
    return study.models["m"].predictors[0].view.steps[0].parameters.weights


def pooled_torch(plan, rows, optimizer_for, class_weights=(1, 1), steps=3, pull=0):
    """Plain torch on the pooled patients. Returns the first and the last weights."""
    model = Plan.model_validate(plan).models["m"]
    network = model.network.build(model.blueprint().shape)
    start = torch.from_numpy(initial_parameters(model.blueprint(), 0).weights)
    vector_to_parameters(start.clone(), network.parameters())
    files = (CaseFiles(Path(a), Path(b)) for a, b in zip(rows["image"], rows["mask"], strict=True))
    crops = [torch.from_numpy(cut_views(read_case(f), model.crop)).float() for f in files]
    optimizer, first = optimizer_for(network.parameters()), copy.deepcopy(network)
    for _ in range(steps):
        optimizer.zero_grad()
        for views, y in zip(crops, rows.y, strict=True):
            loss = binary_cross_entropy_with_logits(
                network(views), torch.full([len(views)], 1.0 * y)
            )
            (class_weights[y] * loss / len(rows)).backward()
        for now, then in zip(network.parameters(), first.parameters(), strict=True):
            now.grad += pull * (now - then).detach()
        optimizer.step()
    return start.numpy(), parameters_to_vector(network.parameters()).detach().numpy()


def assert_moved_alike(ours, start, theirs):
    """They differ by no more than the rounding of float32 weights, which is little of the move."""
    rounding = 3 * np.finfo(np.float32).eps * np.linalg.norm(start)
    assert np.linalg.norm(ours - theirs) < rounding < 0.05 * np.linalg.norm(theirs - start)


def sgd(parameters, **options):
    return torch.optim.SGD(parameters, lr=0.01, weight_decay=5e-4, **options)


@pytest.mark.parametrize("imbalance", ["none", "reweight"])
def test_one_full_batch_step_per_round_equals_pooled_training(table, imbalance):
    table = table.assign(y=table.y.mask(table.index < 14, 0))
    plan, rows = network_plan({**FULL_BATCH, "imbalance": imbalance}), table[table.site != "c"]
    balanced = len(rows) / 2 / np.bincount(rows.y) if imbalance == "reweight" else (1, 1)
    start, expected = pooled_torch(plan, rows, sgd, balanced)
    ours = weights(run(plan, table))
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-6)
    assert_moved_alike(ours, start, expected)


def test_fedprox_pulls_a_sites_steps_back(table):
    training = {**FULL_BATCH, "rounds": 1, "local_epochs": 3, "strategy": {"fedprox": 20}}
    plan = network_plan(training, train="a")
    expected = pooled_torch(plan, table[table.site == "a"], lambda p: sgd(p, momentum=0.9), pull=20)
    assert_moved_alike(weights(run(plan, table)), *expected)


def test_fedadam_takes_adams_step_on_the_mean_update(table):
    plan = network_plan({**FULL_BATCH, "rounds": 1, "strategy": "fedadam"})
    start, stepped = pooled_torch(plan, table[table.site != "c"], sgd, steps=1)
    update = stepped - start
    expected = start + 0.003 * 0.1 * update / (0.1 * np.abs(update) + 1e-3)
    assert_moved_alike(weights(run(plan, table)), start, expected)


def test_one_schedule_spans_the_rounds(table, monkeypatch):
    seen, rate_at = [], TrainingSettings.rate_at
    monkeypatch.setattr(
        TrainingSettings, "rate_at", lambda s, at: seen.append(at) or rate_at(s, at)
    )
    run(network_plan({"rounds": 2, "local_epochs": 2, "batch_size": 1000}, train="a"), table)
    assert seen == [0.125, 0.375, 0.625, 0.875]


def test_oversampling_balances_the_classes():
    labels = np.array([0] * 30 + [1] * 10, np.int8)
    samples = Samples.of([np.zeros((2, 1, 4, 4))] * 40, labels, np.array([2 / 3, 2]))
    batches = samples.epoch(TrainingSettings(imbalance="oversample"), np.random.default_rng(0))
    assert np.bincount(np.concatenate([b.labels[:, 0] for b in batches]).astype(int)).tolist() == [
        60,
        60,
    ]


def test_early_stopping_keeps_the_best_round_and_trains_without_its_fold(table):
    flipped = table.assign(y=table.y.mask(table.fold == 5, 1 - table.y))
    validation = {"folds": 5, "column": "fold"}
    training = {**FULL_BATCH, "rounds": 30, "learning_rate": 0.05, "early_stopping": 2}
    study = run(network_plan(training, validation=validation), flipped)
    curve = study.results.models["m"].training
    assert curve.rounds == curve.best_round + 2 < 30
    assert curve.best_round == 1 + np.argmin(curve.validation_loss)
    shorter = network_plan({**training, "rounds": curve.best_round, "early_stopping": False})
    expected = weights(run(shorter, table[(table.fold != 5) | (table.site == "c")]))
    np.testing.assert_allclose(weights(study), expected, rtol=0, atol=1e-6)


def test_a_held_out_fold_changes_no_weight(table):
    def fold_weights(rows):
        plan = network_plan({"rounds": 1}, validation={"folds": 5, "column": "fold"})
        tasks = run_recorded(plan, rows)[1].tasks("a")
        return [task.step.parameters.weights for task in tasks if task.kind == "deposit"]

    flipped = table.assign(y=table.y.mask(table.fold == 2, 1 - table.y))
    same = map(np.array_equal, fold_weights(table), fold_weights(flipped))
    assert list(same) == [False, False, True, False, False, False]


def test_a_non_finite_update_names_its_site(table, monkeypatch):
    train = LocalTraining.run

    def spoiled(self, round_index):
        loss = train(self, round_index)
        if len(self.samples.weights) == 16:
            self.runtime.weights[0] = torch.nan
        return loss

    monkeypatch.setattr(LocalTraining, "run", spoiled)
    with pytest.raises(SiteRefusedError, match="not finite") as error:
        run(network_plan(), table)
    assert error.value.codes == {"b": "diverged"}


@pytest.mark.parametrize("train", ["ab", "a"])
def test_training_resumes_from_its_checkpoint(table, tmp_path, monkeypatch, train):
    written = network_plan(
        {"rounds": 4, "strategy": "fedadam", "gradient_penalty": True}, train=train
    )
    expected, trained, real = run(written, table).results, [], TrainLocally.run

    def stopping(self, site):
        trained.append((site.name, self.round))
        if trained.count(trained[-1]) == 1 and trained[-1] == (train[-1], 2):
            raise KeyboardInterrupt
        return real(self, site)

    monkeypatch.setattr(TrainLocally, "run", stopping)
    plan, transport = federate(tmp_path, written, table)
    with pytest.raises(KeyboardInterrupt):
        conduct_study(plan, transport, tmp_path / "out", deadline_s=0)
    restarted = Recorder({site: tmp_path / "sites" / site for site in plan.sites.all})
    assert conduct_study(plan, restarted, tmp_path / "out", deadline_s=0) == expected
    assert len(trained) == 4 * len(train) + 1
    assert not list(tmp_path.glob("sites/*/scratch/*"))


@pytest.mark.parametrize(
    ("model", "engine"),
    [({}, "flower"), ({"harmonize": "combat", "crop": {"size": 16, "dims": 3}}, "embedded")],
)
def test_a_network_learns_and_its_file_repeats_the_evaluation(table, tmp_path, model, engine):
    plan = network_plan({"rounds": 12, "batch_size": 8}, model=model, validation={"holdout": 0.3})
    study, data = write_study(tmp_path, plan, table)
    fedmarker("simulate", study, "--data", data, "--out", tmp_path / "out", "--engine", engine)
    results = Results.model_validate_json((tmp_path / "out" / "results.json").read_text())
    external = results.models["m"].external
    assert min(external.auc, results.models["m"].cv.auc) > 0.9
    assert (external.auc_unadapted is not None) == ("harmonize" in model)

    path = tmp_path / "out" / "models" / "m.fedmarker"
    fedmarker("predict", path, "--data", data, "--out", tmp_path / "scores.csv")
    scored = pd.read_csv(tmp_path / "scores.csv").merge(table).query("site == 'c'")
    assert roc_auc_score(scored.y, scored.score) == pytest.approx(external.auc)
    case = scored.iloc[0]
    alone = fedmarker(
        "predict", path, "--image", case["image"], "--mask", case["mask"], "--site", "c"
    )
    assert float(alone.stdout.split()[-1]) == pytest.approx(case.score, abs=1e-5)


def test_one_seed_repeats_plain_training_but_not_private_noise(table):
    plain, private = network_plan(), network_plan({"gradient_penalty": True}, model=PRIVATE)
    assert np.array_equal(weights(run(plain, table)), weights(run(plain, table)))
    first, second = run(private, table), run(private, table)
    assert (weights(first) != weights(second)).mean() > 0.99
    assert first.results.models["m"].training.loss == []


@pytest.mark.parametrize(
    ("training", "model", "name"),
    [({"early_stopping": True}, {}, "early_stopping"), ({}, {"harmonize": "combat"}, "harmonize")],
)
def test_a_step_that_cannot_be_private_is_refused_by_name(training, model, name):
    with pytest.raises(ValidationError, match=f"`{name}` cannot be made private"):
        Plan.model_validate(network_plan(training, model=PRIVATE | model))


def test_a_validation_site_without_a_usable_scan_loses_only_its_figure(table):
    broken = table.assign(mask=table["mask"].mask(table.site == "c", "missing.nii"))
    results = run(network_plan({"rounds": 1}), broken).results
    assert results.models["m"].external.sites["c"].withheld
    page = render_report(results)
    assert "trained for 1 round" in page
    assert "No feature was kept" not in page


def test_a_plain_models_fault_costs_no_epsilon(table, tmp_path):
    written = network_plan(model=PRIVATE)
    written["models"]["constant"] = {"inputs": {"columns": ["one"]}}
    plan, transport = federate(tmp_path, written, table.assign(one=1))
    with pytest.raises(FedmarkerError, match="no input left"):
        conduct_study(plan, transport, tmp_path / "out", deadline_s=0)
    assert not list(tmp_path.glob("sites/*/ledger.json"))
