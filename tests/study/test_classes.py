"""Outcomes with more than two classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fedmarker.errors import FedmarkerError
from fedmarker.evaluation.auc import Stratum, stratified_auc
from fedmarker.study.outcome import Outcome
from fedmarker.study.results import Results
from fedmarker.tables.source import TableSource
from tests.support import cohort, fedmarker, plan_for, write_study


def labels(tmp_path, cells, **outcome):
    rows = pd.DataFrame({"patient_id": range(len(cells)), "y": cells})
    rows.to_csv(tmp_path / "t.csv", index=False)
    return (
        Outcome(column="y", **outcome).labels(TableSource(path=tmp_path / "t.csv").read()).tolist()
    )


def test_classes_are_read_by_name_or_by_cuts(tmp_path):
    classes = ["19Del", "L858R", "other"]
    assert labels(tmp_path, ["l858r ", "", "19DEL", "Other", "NA"], classes=classes) == [
        1,
        -1,
        0,
        2,
        -1,
    ]
    assert labels(tmp_path, ["<1%", "1-49%", ">=50", "", "50", "0"], cuts=[1, 50]) == [
        0,
        1,
        2,
        -1,
        2,
        0,
    ]
    with pytest.raises(FedmarkerError, match="'T790M' is none of"):
        labels(tmp_path, ["T790M"], classes=classes)
    with pytest.raises(FedmarkerError, match="spans the cut-off"):
        labels(tmp_path, [">=1", "70"], cuts=[1, 50])


def test_the_macro_aucs_variance_is_that_of_repeated_samples():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(3, dtype=np.int8), [40, 25, 15])
    draws = np.exp(np.eye(3)[y] + rng.normal(size=(1500, 80, 3)))
    aucs = [stratified_auc([Stratum(d / d.sum(axis=1, keepdims=True), y)]) for d in draws]
    spread = np.var([auc.value for auc in aucs])
    assert np.mean([auc.variance for auc in aucs]) == pytest.approx(spread, rel=0.1)


def test_a_study_and_predict_give_scikit_learns_macro_auc(tmp_path):
    table = cohort(0, sizes=(90, 90, 60))
    table["grade"] = (30 + 25 * table.x0 + 20 * table.x1).clip(0, 100).round()
    plan = plan_for(train="ab", validate="c", outcome={"column": "grade", "cuts": [20, 60]})
    plan["search"] = {"inputs": {"columns": ["x*"]}, "select": [{"mrmr": [1, 3]}]}
    study, data = write_study(tmp_path, plan, table)
    fedmarker("simulate", study, "--data", data, "--out", tmp_path)
    results = Results.model_validate_json((tmp_path / "results.json").read_text())
    for name, model in results.models.items():
        fedmarker(
            "predict",
            tmp_path / f"models/{name}.fedmarker",
            "--data",
            data,
            "--out",
            tmp_path / "s.csv",
        )
        scores = pd.read_csv(tmp_path / "s.csv").drop(columns="patient_id")[table.site == "c"]
        assert list(scores) == ["score_<20", "score_20 to <60", "score_≥60"]
        truth = np.digitize(table.grade[table.site == "c"], [20, 60])
        assert model.external.auc == pytest.approx(roc_auc_score(truth, scores, multi_class="ovr"))
        assert model.cv.auc > 0.7


def test_close_cuts_keep_their_classes_names_apart():
    names = Outcome(column="y", cuts=[0.5, 1000001, 1000002]).class_names
    assert names == ("<0.5", "0.5 to <1000001", "1000001 to <1000002", "≥1000002")
