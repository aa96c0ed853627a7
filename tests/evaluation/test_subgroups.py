from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from fedmarker.evaluation.figures import Tables
from fedmarker.evaluation.subgroups import subgroup_aucs
from fedmarker.study.plan import Plan
from tests.evaluation.simulated import held_out
from tests.support import cohort, plan_for, run, run_recorded, transform


def with_columns(table):
    rng = np.random.default_rng(1)
    sex = rng.choice(["F", "M"], len(table))
    return table.assign(sex=sex, age=rng.uniform(30, 90, len(table)).round(1))


@pytest.mark.parametrize("train", ["a", "ab"])
def test_subgroup_aucs_equal_those_of_the_rows(train):
    table = with_columns(cohort(0, sizes=[80, 60, 90, 70]))
    table.loc[table.index % 9 == 0, "age"] = np.nan
    evaluation = {"subgroups": ["sex", {"age": [70, 50]}]}
    study = run(plan_for(train=train, validate="cd", min_cell=1, evaluation=evaluation), table)
    model = study.results.models["m"]
    table = table.assign(score=transform(study, table)[:, 0]).query("site in ['c', 'd']")
    queries = {
        "f": "sex == 'F'",
        "m": "sex == 'M'",
        "< 50": "age < 50",
        "50 to < 70": "50 <= age < 70",
        "≥ 70": "age >= 70",
        None: "age != age",
    }
    groups = [group for column in model.external.subgroups for group in column.groups]
    assert [group.level for group in groups] == list(queries)
    for group in groups:
        rows = table.query(queries[group.level])
        sites = [own for _, own in rows.groupby("site")]
        aucs = [roc_auc_score(own.y, own.score) for own in sites]
        pairs = [own.y.sum() * (1 - own.y).sum() for own in sites]
        assert group.n == len(rows)
        assert group.auc.value == pytest.approx(np.average(aucs, weights=pairs))
    assert sum(group.n for group in model.cv.subgroups[0].groups) == model.cv.n


def test_rare_and_identifying_values_stay_at_the_site():
    table = with_columns(cohort(0, sizes=[60, 60, 90]))
    table["stage"] = np.where(table.index % 5 < 3, "early", "late")
    table.loc[200, "stage"] = "rarest"
    table["seen"] = np.where(table.sex == "F", "2019-03-04", "2020-11-12")
    table["gender"] = table.sex.where(table.index != table.query("sex == 'F'").index[-1], "M")
    columns = ["stage", "sex", "gender", "seen", "age", "absent", {"seen2": [1]}]
    plan = plan_for(train="ab", validate="c", evaluation={"subgroups": columns})
    study, transport = run_recorded(plan, table.assign(seen2=table.seen))
    found = {own.column: own for own in study.results.models["m"].external.subgroups}
    assert [(group.level, group.n) for group in found["stage"].groups] == [
        ("early", 53),
        (None, 37),
    ]
    assert [group.level for group in found["sex"].groups] == ["f", "m"]
    reasons = {
        "gender": "single out",
        "seen": "dates",
        "age": "cuts",
        "absent": "no such",
        "seen2": "plain number",
    }
    for column, reason in reasons.items():
        assert not found[column].groups
        assert reason in found[column].withheld["c"]
    sent = b"".join(reply for _, replies in transport.rounds for reply in replies.values())
    assert b"early" in sent
    assert b"rarest" not in sent
    assert b"2019-03" not in sent


@pytest.mark.parametrize("column", ["patient_id", "x*", {"age": list(range(100))}])
def test_unusable_subgroups_are_refused_in_the_plan(column):
    with pytest.raises(ValueError, match="subgroups"):
        Plan.model_validate(plan_for(evaluation={"subgroups": [column]}))


@st.composite
def sites(draw):
    """Labels, and columns that differ from each other in a few patients. 3 stands for missing."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.integers(4, 40))
    shares = rng.dirichlet([3, 3, 1, 0.3])
    columns = [rng.choice(4, n, p=shares)]
    for changed in draw(st.lists(st.sampled_from([0.03, 0.1, 1]), max_size=2)):
        columns.append(np.where(rng.random(n) < changed, rng.choice(4, n, p=shares), columns[-1]))
    return (rng.random(n) < draw(st.sampled_from([0, 0.1, 0.5]))).astype(np.int8), columns


@settings(max_examples=200)
@given(sites(), st.integers(2, 4))
def test_no_small_cell_can_be_recovered_from_the_margins(site, min_cell):
    """The reader knows how all groups overlap, and adds and subtracts whatever was released."""
    labels, columns = site
    held = held_out(np.linspace(0, 1, len(labels))[:, None], labels)
    groups = {str(i): {str(k): own == k for k in range(3)} for i, own in enumerate(columns)}
    released = [np.ones(len(labels), bool)]
    if Tables.of(held, 2, min_cell, curves=True):
        released += [labels == 0, labels == 1]
    for column, parts in subgroup_aucs(held, groups, min_cell).items():
        rest = released[0].copy()
        for part in () if isinstance(parts, str) else parts:
            members = groups[column][part.level] if part.level else rest.copy()
            rest &= ~members
            assert part.n == members.sum()
            released += [members & (labels == 0), members & (labels == 1)]
    # A set of patients is singled out if some combination is zero for all others.
    rows, counts = np.unique(np.transpose(released).astype(float), axis=0, return_counts=True)
    rank = np.linalg.matrix_rank(rows)
    for size in range(1, min_cell):
        for cell in combinations(np.flatnonzero(counts < min_cell), size):
            if counts[list(cell)].sum() < min_cell:
                assert np.linalg.matrix_rank(np.delete(rows, cell, axis=0)) == rank


def test_a_small_class_is_withheld_with_its_margins():
    table = with_columns(cohort(0, sizes=[60, 60, 40, 40]))
    table.loc[table.query("site == 'd' and y == 1").index[2:], "y"] = 0
    plan = plan_for(train="ab", validate="cd", evaluation={"subgroups": ["sex"]})
    external = run(plan, table).results.models["m"].external
    site = external.sites["d"]
    assert site.classification is site.distribution is site.calibration is None
    assert "Fewer than 3" in site.curves_withheld
    assert external.classification == external.sites["c"].classification
    assert list(external.subgroups[0].withheld) == ["d"]
