import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fedmarker.federation.wire import encode
from fedmarker.study.model_file import ModelFile
from fedmarker.study.results import Results
from tests.support import cohort, fedmarker, plan_for, write_study


def simulate(folder, plan, table, **options):
    study, data = write_study(folder, plan, table)
    return fedmarker("simulate", study, "--data", data, "--out", folder / "out", **options)


def test_a_model_file_alone_repeats_the_external_score(tmp_path):
    table = cohort(0)
    simulate(tmp_path, plan_for({"harmonize": "combat"}, train="ab", validate="c"), table)
    results = Results.model_validate_json((tmp_path / "out" / "results.json").read_text())
    model = shutil.move(tmp_path / "out" / "models" / "m.fedmarker", tmp_path)
    shutil.rmtree(tmp_path / "out")
    new = table[table.site == "c"]
    new.drop(columns=["y", "site"]).to_csv(tmp_path / "new.csv", index=False)
    fedmarker("predict", model, "--data", tmp_path / "new.csv", "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert list(scores.columns) == ["patient_id", "score"]
    assert roc_auc_score(new.y, scores.score) == pytest.approx(results.models["m"].external.auc)
    content = (tmp_path / "m.fedmarker").read_bytes()
    assert not any(np.float64(value).tobytes() in content for value in table.x0)


def test_a_second_run_keeps_the_first(tmp_path):
    simulate(tmp_path, plan_for(), cohort(0))
    first = (tmp_path / "out" / "results.json").read_bytes()
    simulate(tmp_path, plan_for(seed=1), cohort(0))
    assert (tmp_path / "out" / "earlier" / "1" / "results.json").read_bytes() == first
    assert (tmp_path / "out" / "results.json").read_bytes() != first


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (plan_for(train=["a", "bb"]), "Did you mean 'b'"),
        (plan_for({"inputs": {"columns": ["x00"]}}), "Did you mean 'x0'"),
        (plan_for(outcome="x0"), "patients.csv"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, plan, message):
    assert message in simulate(tmp_path, plan, cohort(0), check=False).stderr


def test_other_files_are_not_taken_for_models(tmp_path):
    simulate(tmp_path, plan_for(), cohort(0))
    path = tmp_path / "out" / "models" / "m.fedmarker"
    arguments = ("predict", path, "--data", tmp_path / "patients.csv", "--out", tmp_path / "s.csv")
    path.write_bytes(encode(ModelFile.read(path).model_copy(update={"format": 99})))
    assert "newer fedmarker" in fedmarker(*arguments, check=False).stderr
    path.write_bytes(path.read_bytes()[:-5])
    assert "damaged" in fedmarker(*arguments, check=False).stderr


def test_predict_needs_only_the_chosen_columns_and_overwrites_only_scores(tmp_path):
    simulate(tmp_path, plan_for({"select": [{"mrmr": 2}]}), table := cohort(0))
    model = tmp_path / "out" / "models" / "m.fedmarker"
    chosen = ModelFile.read(model).predictors[0].features
    table[["patient_id", *chosen]].to_csv(tmp_path / "few.csv", index=False)
    scores = []
    for name in ("patients.csv", "few.csv"):
        fedmarker("predict", model, "--data", tmp_path / name, "--out", tmp_path / "scores.csv")
        scores.append((tmp_path / "scores.csv").read_text())
    assert scores[0] == scores[1]
    for out in (model, tmp_path / "patients.csv"):
        done = fedmarker(
            "predict", model, "--data", tmp_path / "few.csv", "--out", out, check=False
        )
        assert "not a file of scores" in done.stderr
