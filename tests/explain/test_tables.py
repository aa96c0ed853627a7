import stat
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from fedmarker.errors import FedmarkerError
from fedmarker_client.explain.folder import safe_name
from tests.explain.studies import explain
from tests.support import cohort, plan_for, run, transform

TABLE = cohort(0, features=3)
COLUMNS = ["x0", "x1", "x2"]


def study_of(classifier):
    return run(plan_for({"classifier": classifier}, validation="none"), TABLE)


@pytest.fixture(scope="module")
def linear():
    return study_of("logistic")


@pytest.mark.parametrize("classifier", ["logistic", "linear_svm", "random_forest", "naive_bayes"])
def test_contributions_are_the_shapley_values(tmp_path, classifier):
    study, others = study_of(classifier), TABLE[1:31]
    scores, folder = explain(tmp_path, study.models["m"], TABLE[:1], others)
    exact = classifier in ("logistic", "linear_svm")
    scale = logit if exact else np.asarray

    def worth(known):
        return scale(transform(study, others.assign(**TABLE.loc[0, list(known)]))).mean()

    orders = list(permutations(COLUMNS))
    gains = [{c: worth(o[: i + 1]) - worth(o[:i]) for i, c in enumerate(o)} for o in orders]
    found = pd.read_csv(next(folder.glob("*/*.csv")), index_col="feature").loc[COLUMNS]
    expected = pd.DataFrame(gains).mean()[COLUMNS]
    np.testing.assert_allclose(found.contribution, expected, atol=1e-9 if exact else 0.02)
    assert found.contribution.sum() == pytest.approx(scale(scores.score[0]) - worth([]), abs=1e-5)
    np.testing.assert_allclose(found.value, TABLE.loc[0, COLUMNS].tolist())


def test_a_stacked_model_is_explained_with_the_model_that_feeds_it(tmp_path):
    plan = plan_for({"inputs": {"columns": ["x0", "x1"]}})
    plan["models"]["top"] = {"inputs": {"columns": ["x2"], "scores": ["m"]}}
    scores, folder = explain(tmp_path, run(plan, TABLE).models["top"], TABLE[:1])
    top, fed = (np.load(next(folder.glob(f"*/{stem}-*.npz"))) for stem in ("score", "m-score"))
    assert list(top["features"]) == ["m score (log-odds)", "x2"] and list(fed["features"]) == [
        "x0",
        "x1",
    ]
    assert top["values"][0] == pytest.approx(logit(fed["score"]))
    assert top["base"] + top["contributions"].sum() == pytest.approx(logit(scores.score[0]))


def test_ids_stay_text_and_files_stay_private_and_inside(tmp_path, linear):
    ids = ["../<b>$\\x$", "..\\<b>$/x$"]
    _, folder = explain(tmp_path, linear.models["m"], TABLE[:2].assign(patient_id=ids))
    assert len(list(folder.glob("*/*.png"))) == 2
    assert "<b>" not in (page := (folder / "index.html").read_text()) and "&lt;b&gt;" in page
    assert not any(stat.S_IMODE(p.stat().st_mode) & 0o077 for p in [folder, *folder.rglob("*")])
    assert safe_name("a").lower() != safe_name("A").lower() != safe_name("A", "site").lower()


def test_a_second_run_replaces_only_its_own_files(tmp_path, linear):
    _, folder = explain(tmp_path, linear.models["m"], TABLE[:1])
    (notes := folder / "notes.txt").write_text("mine")
    before = (table := next(folder.glob("*/*.csv"))).read_text()
    explain(tmp_path, linear.models["m"], TABLE[:1], TABLE[5:9])
    assert table.read_text() != before
    table.write_text("annotated")
    with pytest.raises(FedmarkerError, match="has been changed"):
        explain(tmp_path, linear.models["m"], TABLE[:1])
    assert (notes.read_text(), table.read_text()) == ("mine", "annotated")
