import numpy as np
import pytest
from scipy.special import expit, logit

from fedmarker.methods.combat import Harmonize
from fedmarker_server.report.plots.nomogram import draw_nomogram
from tests.report.conftest import COLUMN
from tests.support import plan_for, run, score_tables, transform


def read(nomogram, values):
    """As a person would, but with each ruler extended."""
    total = 0
    for scale in nomogram.scales:
        own = values[scale.name]
        if scale.levels:
            total += np.array([scale.levels.get(str(v), scale.levels.get("")) for v in own])
        else:
            total += np.polyval(np.polyfit(*zip(*scale.marks, strict=True), 1), own)
    return expit(nomogram.intercept + nomogram.per_point * total)


def test_the_points_give_the_scores_of_predict(study, table, tmp_path):
    rows = table[table.site == "b"]
    rows.to_csv(path := tmp_path / "patients.csv", index=False)
    options = {"site": None, "homes": [], "cache": tmp_path}
    scores = {
        name: np.array([row[0] for _, row in score_tables(study.models[name], path, **options)])
        for name in ("clinic", "stack")
    }
    values = rows.assign(**{"clinic score": logit(scores["clinic"])})
    for name, expected in scores.items():
        np.testing.assert_allclose(read(study.results.models[name].nomogram, values), expected)
    assert study.results.models["stack"].nomogram.scales[0].score


def test_harmonized_inputs_are_read_after_combat(study, table):
    rows, nomogram = table[table.site == "b"], study.results.models["image"].nomogram
    after = transform(study, rows, "image", through=Harmonize)
    values = dict(zip(("x0", "x2", "x3"), after.T, strict=True))
    assert nomogram.harmonized
    np.testing.assert_allclose(read(nomogram, values), transform(study, rows, "image")[:, 0])


def test_rulers_are_in_the_inputs_own_units(study, table):
    scales = {scale.name: scale for scale in study.results.models["clinic"].nomogram.scales}
    x = table[~table.site.isin(["c", "d"])].x1
    ends = [value for value, _ in scales["x1"].marks]
    assert ends == pytest.approx(x.mean() + np.array([-2, 2]) * x.std(ddof=0))
    assert list(scales["male"].levels) == ["0", "1"]
    assert {"strong", "weak"} < scales[COLUMN].levels.keys()
    points = [[*s.levels.values(), *(p for _, p in s.marks)] for s in scales.values()]
    assert set(map(min, points)) == {0} and max(map(max, points)) == pytest.approx(100)


def test_the_drawn_probabilities_stand_under_their_totals(study):
    nomogram = study.results.models["clinic"].nomogram
    rows = {}
    for text in draw_nomogram(nomogram).axes[0].texts:
        if text.get_horizontalalignment() == "center":
            x, y = text.get_position()
            rows.setdefault(y, []).append((x, text.get_text()))
    totals, scores = (np.array(rows[y], float) for y in sorted(rows)[-2:])
    above = np.interp(scores[:, 0], *totals.T)
    assert len(scores) > 3
    np.testing.assert_allclose(expit(nomogram.intercept + nomogram.per_point * above), scores[:, 1])


def test_bounds_end_a_ruler_and_other_classifiers_have_none(table):
    plan = plan_for(train="bc", validation="none", columns={"x0": {"bounds": [0, 9]}})
    plan["models"]["svm"] = {"inputs": {"columns": ["x0"]}, "classifier": "linear_svm"}
    models = run(plan, table).results.models
    assert models["m"].nomogram.scales[0].marks[0][0] == 0
    assert models["svm"].nomogram is None
