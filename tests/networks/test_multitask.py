from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import ValidationError
from sklearn.metrics import log_loss, roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fedmarker.errors import LocalError
from fedmarker.federation.rounds import Rounds
from fedmarker.federation.wire import decode, encode
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case
from fedmarker.methods.impute import SumValues
from fedmarker.methods.noised import NoisedSum
from fedmarker.methods.view import Feed, Layout, TableColumns, View
from fedmarker.networks.runtime import initial_parameters
from fedmarker.networks.settings import TrainingSettings
from fedmarker.networks.tasks import TrainLocally
from fedmarker.privacy.accounting import epsilon_of
from fedmarker.study.model_file import ModelFile
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import cost_of
from fedmarker_client.admission import Admission
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_server.report.page import render_report
from tests.networks.scans import cut_views, network_plan, scan_cohort
from tests.networks.test_training import FULL_BATCH, PRIVATE, assert_moved_alike, sgd, weights
from tests.support import federate, run, score_tables

SUBTYPES = ["19Del", "L858R", "other"]
OUTCOMES = {
    "egfr": {"column": "y", "positive": 1},
    "subtype": {"column": "subtype", "classes": SUBTYPES, "among": "egfr"},
    "pdl1": {"column": "tps", "at_least": 1},
    "status": {"joint": ["egfr", "pdl1"]},
}
REPORT = {"column": "report", "terms": ["spicul*"]}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Site b has no PD-L1, and some patients have nothing else."""
    table = scan_cohort(tmp_path_factory.mktemp("scans"), (36, 18, 24))
    pair, spiculated = table.index // 2, table.index % 3 == 0
    return table.assign(
        y=table.y.mask(table.index.isin([0, 1, 2])),
        subtype=np.where(table.y == 1, np.array(SUBTYPES)[pair % 3], "wild type"),
        tps=pd.Series(pair % 2 * 60.0).mask(table.site == "b"),
        spiculated=spiculated * 1,
        report=np.where(spiculated, "Spiculated.", "No spiculation."),
    )


def multitask_plan(training=None, outcomes=OUTCOMES, model=None, **more):
    plan = network_plan(training, model={"crop": {"size": 16, "slices": 1}} | (model or {}), **more)
    del plan["outcome"]
    return plan | {"outcomes": outcomes}


def labels_of(rows):
    """NaN where unknown."""
    pdl1 = (rows.tps >= 1).where(rows.tps.notna()).astype(float)
    subtype = rows.subtype.map(dict(zip(SUBTYPES, range(3), strict=True))).where(rows.y == 1)
    return {"egfr": rows.y, "subtype": subtype, "pdl1": pdl1, "status": 2 * rows.y + pdl1}


def saved_scores(study, rows, folder):
    rows.to_csv(folder / "new.csv", index=False)
    model = decode(encode(study.models["m"]), ModelFile)
    scored = score_tables(model, folder / "new.csv", site=None, homes=[], cache=folder)
    return pd.DataFrame([row for _, row in scored], rows.index, model.score_names())


def assert_file_repeats_evaluation(study, table, folder):
    rows, results = table[table.site == "c"], study.results.models["m"]
    scores = saved_scores(study, rows, folder)
    for own in (results, *results.outcomes.values()):
        stem = "score" if own is results else f"score_{own.outcome}"
        y = labels_of(rows)[own.outcome].dropna()
        columns = scores.loc[y.index, [f"{stem}_{name}" for name in own.classes] or stem]
        assert roc_auc_score(y, columns, multi_class="ovr") == pytest.approx(own.external.auc)


@pytest.mark.parametrize(
    ("training", "train"),
    [({}, "ab"), ({"imbalance": "reweight"}, "ab"), ({"positive_weight": 2}, "a")],
)
def test_one_full_batch_step_per_round_equals_pooled_training(table, training, train):
    plan = multitask_plan(FULL_BATCH | training, train=train)
    rows, model = table[table.site.isin(list(train))], Plan.model_validate(plan).models["m"]
    blueprint = model.blueprint([2, 3, 2, 4])
    network = model.network.build(blueprint.shape)
    *_, (name, last) = (x for x in network.named_modules() if isinstance(x[1], torch.nn.Linear))
    network.set_submodule(name, torch.nn.Linear(last.in_features, 9))
    start = initial_parameters(blueprint, 0).weights
    vector_to_parameters(torch.tensor(start), network.parameters())
    files = (CaseFiles(Path(a), Path(b)) for a, b in zip(rows["image"], rows["mask"], strict=True))
    views = torch.tensor(np.concatenate([cut_views(read_case(f), model.crop) for f in files]))
    labels, optimizer = labels_of(rows).values(), sgd(network.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        loss = 0
        for logits, own in zip(network(views.float()).split([1, 3, 1, 4], 1), labels, strict=True):
            y, binary = torch.tensor(own.dropna().to_numpy(int)), logits.shape[1] == 1
            weight = 1 / y.bincount()[y] if "imbalance" in training else torch.ones(len(y))
            if binary:
                weight = weight * training.get("positive_weight", 1) ** y
            target = y[:, None] if binary else torch.nn.functional.one_hot(y)
            loss += binary_cross_entropy_with_logits(
                logits[own.notna().tolist()],
                target.float(),
                (weight / weight.mean())[:, None],
                reduction="sum",
            )
        (loss / sum(own.count() for own in labels)).backward()
        optimizer.step()
    expected = parameters_to_vector(network.parameters()).detach().numpy()
    assert_moved_alike(weights(run(plan, table)), start, expected)


def test_one_file_scores_every_outcome_as_the_evaluation_did(table, tmp_path):
    study = run(multitask_plan({"imbalance": "oversample"}), table)
    assert_file_repeats_evaluation(study, table, tmp_path)
    outcomes = study.results.models["m"].outcomes
    assert outcomes["subtype"].external.n == 12
    assert outcomes["status"].classes == [f"egfr{a} pdl1{b}" for a in "-+" for b in "-+"]
    assert len(encode(study.models["m"])) < 1.2 * weights(study).nbytes


def test_the_report_shows_a_network_with_several_classes(table):
    results = run(multitask_plan({"rounds": 1}), table).results
    assert "Outcome: the joint status of egfr and pdl1" in render_report(results)


def test_early_stopping_goes_by_the_log_loss_of_all_known_labels(table, tmp_path):
    table = table.assign(fold=table.index // 12 % 3 + 1)
    outcomes = {key: OUTCOMES[key] for key in ("egfr", "subtype", "pdl1")}
    validation = {"folds": 3, "column": "fold"}
    plan = multitask_plan({"early_stopping": 1}, outcomes, validation=validation, min_cell=1)
    study, rows = run(plan, table), table.query("fold == 3 and site != 'c'")
    scores, labels = saved_scores(study, rows, tmp_path), labels_of(rows)
    columns = (scores.score, scores.filter(like="subtype"), scores.score_pdl1)
    known = [labels[key].dropna() for key in outcomes]
    pairs = zip(known, columns, strict=True)
    total = sum(log_loss(y, own.loc[y.index], normalize=False) for y, own in pairs)
    curve = study.results.models["m"].training
    assert curve.best_round == 1 + np.argmin(curve.validation_loss)
    assert min(curve.validation_loss) == pytest.approx(total / sum(map(len, known)), rel=1e-5)


@pytest.mark.parametrize("train", ["ab", "a"])
def test_findings_feed_a_joint_model_whose_score_is_stacked(table, tmp_path, train):
    outcomes = {"pdl1": OUTCOMES["pdl1"], "egfr": OUTCOMES["egfr"], "spiculated": "spiculated"}
    joint = {"inputs": {"columns": ["x*"], "scores": ["findings"]}, "outcomes": ["pdl1", "egfr"]}
    joint |= {"harmonize": "combat", "select": [{"mrmr": 3}]}
    plan = multitask_plan({"rounds": 1}, outcomes, joint, train=train, validation={"folds": 3})
    plan["models"]["findings"] = {"inputs": {"report": REPORT}, "outcomes": ["spiculated"]}
    study = run(plan, table)
    assert study.results.models["findings"].external.auc == 1
    assert study.models["m"].predictors[0].view.feeds[0].names[-1] == "findings score of spiculated"
    assert_file_repeats_evaluation(study, table, tmp_path)
    assert "for m; spiculated for findings." in render_report(study.results)


def test_a_networks_score_goes_into_a_nomogram(table, tmp_path):
    outcomes = {key: OUTCOMES[key] for key in ("egfr", "pdl1")}
    plan = multitask_plan({"rounds": 2}, outcomes, validation={"folds": 3})
    nomogram = {"inputs": {"scores": ["deep"], "columns": ["x0"]}}
    study = run(plan | {"models": {"m": nomogram, "deep": plan["models"]["m"]}}, table)
    assert study.results.models["m"].outcomes["pdl1"].features == ["deep score", "x0"]
    assert_file_repeats_evaluation(study, table, tmp_path)


@pytest.mark.parametrize(
    "model", [{}, {"inputs": {"columns": ["x0"], "report": REPORT}, "harmonize": "combat"}]
)
def test_the_ledger_pays_for_every_noised_task(table, tmp_path, model):
    written = multitask_plan({"rounds": 2}, model=model | PRIVATE)
    if model:
        written["columns"] = {"x0": {"bounds": [-5, 5]}}
    plan, transport = federate(tmp_path, written, table)
    study = run_study(plan, Rounds(transport, plan.hash, run="0" * 32))
    assert_file_repeats_evaluation(study, table, tmp_path)
    sums = [task for task in transport.tasks("a") if hasattr(task, "view")]
    assert all(isinstance(task, NoisedSum | TrainLocally) for task in sums)
    noise, counts = cost_of(plan, "m").noise, Counter(map(type, sums))
    assert counts[TrainLocally] == 2
    used = [task.mechanism(plan.models["m"], noise) for task in sums]
    charged = Ledger(SiteHome(tmp_path / "sites" / "a")).total()
    assert epsilon_of(used, 1e-5) == pytest.approx(charged, rel=0.01)
    assert 7.8 < charged <= 8


@pytest.mark.parametrize(
    ("model", "noise", "steps"),
    [
        ({"inputs": {"radiomics": "original"}}, 12.78321, [6, 6, 6, 180]),
        ({"network": "restransnet"}, 11.38226, [6, 960]),
    ],
)
def test_a_single_outcomes_cost_is_pinned(model, noise, steps):
    plan = network_plan(validation="folds", models={"m": model | {"privacy": {"epsilon": 3}}})
    cost = cost_of(Plan.model_validate(plan), "m")
    assert cost.noise == pytest.approx(noise)
    assert [mechanism.steps for mechanism in cost.mechanisms] == steps


def test_a_network_is_fed_only_its_own_table():
    written = network_plan(model={"inputs": {"columns": ["x0"]}})
    written["models"]["other"] = {"inputs": {"columns": ["x0"]}}
    plan, layout = Plan.model_validate(written), Layout(inputs=TableColumns(numbers=("x0",)))
    crops = View(model="m", outcome="y", layout=Layout(source=plan.models["m"].source))
    own, other = (View(model=name, outcome="y", layout=layout) for name in plan.models)

    def admit(whole):
        view = crops.model_copy(update={"feeds": (Feed(names=("x0",), whole=whole),)})
        Admission(plan, "a", ["x0"]).admit([SumValues(view=view)], Counter())

    admit(own)
    for whole in (other, crops):
        with pytest.raises(LocalError, match="does not cover"):
            admit(whole)


def test_the_step_schedule_equals_torchs():
    settings = TrainingSettings(rounds=12, schedule="step", step_rounds=5, step_factor=0.8)
    optimizer = sgd([torch.zeros(1, requires_grad=True)])
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 5, 0.8)
    for index in range(12):
        assert settings.rate_at((index + 0.5) / 12) == pytest.approx(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()


@pytest.mark.parametrize(
    ("outcomes", "model", "message"),
    [
        ({"status": {"joint": ["egfr", "subtype"]}}, {}, "binary outcome"),
        ({"status": {"joint": ["egfr", "egfr"]}}, {}, "egfr"),
        ({"status": {"joint": ["egfr", "pdl1"], "column": "y"}}, {}, "`joint` alone"),
        ({"egfr": {"column": "y", "among": "pdl1"}}, {}, "listed before it"),
        ({}, {"outcomes": ["pdl"]}, "Did you mean 'pdl1'"),
        ({}, {"select": ["lasso"]}, "acts on its `inputs`"),
        ({}, {"inputs": {"columns": ["tps"]}}, "leaks the answer"),
        ({}, {"inputs": {"report": REPORT}, "select": ["lasso"], **PRIVATE}, "private"),
    ],
)
def test_a_bad_plan_names_its_fault(outcomes, model, message):
    with pytest.raises(ValidationError, match=message):
        Plan.model_validate(multitask_plan(outcomes=OUTCOMES | outcomes, model=model))
