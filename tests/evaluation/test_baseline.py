import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.evaluation.baseline.release import DescribeBaseline
from fedmarker.federation.rounds import Rounds
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import outside_epsilon
from fedmarker_client.approvals import Terms
from fedmarker_client.home import SiteHome
from fedmarker_client.notice import write_notice
from fedmarker_client.policy import Policy
from fedmarker_client.snapshot import Snapshot
from tests.support import cohort, federate, plan_for, run, run_recorded

QUICK = {"classifier": {"logistic": {"C": 1.0}}}
REAL = {
    "heart": (
        {"column": "disease", "positive": 1},
        ["age", "sex", "cp", "trestbps", "chol", "fbs", "oldpeak", "ca", "thal"],
    ),
    "loris": (
        {"column": "Response", "positive": 1},
        ["Age", "TMB", "PDL1_TPS(%)", "CancerType", "Sex", "Albumin"],
    ),
    "tcga-brca": ({"column": "E", "positive": 1}, ["age_at_index", "race_white", "race_asian"]),
}


def baseline_plan(columns, **more):
    return plan_for(QUICK, validation="none", evaluation={"baseline": columns}, **more)


def real_study(data, name, **more):
    (outcome, columns), table = REAL[name], pd.read_csv(data / name / "patients.csv")
    *train, validate = table["site"].unique()
    plan = baseline_plan(columns, train=train, validate=[validate], outcome=outcome, **more)
    plan["models"]["m"]["inputs"] = {"columns": columns[:1]}
    table = table.assign(y=table[outcome["column"]], role="train").dropna(subset="y")
    table.loc[table["site"] == validate, "role"] = "validate"
    return run(plan, table).results.baseline, table


def level(value):
    return value.casefold() if isinstance(value, str) else f"{value:g}"


def check_summary(summary, values, kind):
    known = values.dropna()
    assert (summary.n, summary.missing, summary.withheld) == (len(known), values.isna().sum(), 0)
    assert not summary.approximate
    assert not summary.lacks
    if kind == "levels":
        counts = {name: count for name, count in summary.counts.items() if count}
        assert counts == known.map(level).value_counts().to_dict()
    elif len(known) > 1:
        expected = [known.mean(), known.std(), *known.quantile([0.25, 0.5, 0.75])]
        assert [summary.mean, summary.sd, *summary.quartiles] == pytest.approx(expected, abs=1e-6)


def check_tests(tests, rows, name, by, kind):
    rows = rows.dropna(subset=name)
    samples, expected = [own[name] for _, own in rows.groupby(by)], {}
    if kind == "levels" and min((table := pd.crosstab(rows[by], rows[name])).shape) > 1:
        expected["chi_square"] = stats.chi2_contingency(table, correction=False)[:2]
        if table.shape == (2, 2):
            expected["fisher"] = 0, stats.fisher_exact(table).pvalue
    elif kind == "number" and len(samples) > 1 and rows[name].nunique() > 1:
        two = {"t": stats.ttest_ind, "mann_whitney": stats.mannwhitneyu}
        more = {"anova": stats.f_oneway, "kruskal_wallis": stats.kruskal}
        expected = {k: f(*samples)[:2] for k, f in (two if len(samples) == 2 else more).items()}
    assert [test.test for test in tests] == list(expected)
    for test in tests:
        found = test.statistic or 0, test.p
        assert found == pytest.approx(expected[test.test], rel=1e-6, abs=0)


def check_table(baseline, table):
    for column in baseline.columns:
        name, kind = column.name, column.kind
        for part, breakdown in (column.sites | column.groups).items():
            rows = table[(table["site"] == part) | (table["role"] == part) | (part == "all")]
            check_summary(breakdown.overall, rows[name], kind)
            for label, summary in enumerate(breakdown.classes.values()):
                check_summary(summary, rows.loc[rows["y"] == label, name], kind)
            if part in column.groups:
                check_tests(column.between_classes[part], rows, name, "y", kind)
        check_tests(column.between_roles, table, name, "role", kind)


@pytest.mark.parametrize("name", REAL)
def test_equals_scipy_on_the_pooled_rows(data, name):
    baseline, table = real_study(data, name, min_cell=1)
    assert [column.name for column in baseline.columns] == REAL[name][1]
    assert {column.kind for column in baseline.columns} == {"number", "levels"}
    check_table(baseline, table)


def test_three_classes_get_anova_and_kruskal_wallis():
    table = cohort(0, features=3).assign(y=lambda t: t.index % 3, role="train")
    outcome = {"column": "y", "classes": ["0", "1", "2"]}
    baseline = run(baseline_plan(None, outcome=outcome, min_cell=1), table).results.baseline
    assert [column.name for column in baseline.columns] == ["x0", "x1", "x2"]
    check_table(baseline, table)


def test_grouped_ranks_are_marked_and_moments_stay_exact(data):
    baseline, table = real_study(data, "heart")
    age = baseline.columns[0]
    whole, (t, ranks) = age.groups["all"].overall, age.between_classes["all"]
    samples = [own["age"] for _, own in table.groupby("y")]
    assert (whole.mean, whole.sd) == pytest.approx((table["age"].mean(), table["age"].std()))
    assert t.statistic == pytest.approx(stats.ttest_ind(*samples).statistic)
    assert (whole.approximate, ranks.approximate, t.approximate) == (True, True, False)
    assert whole.quartiles == pytest.approx(table["age"].quantile([0.25, 0.5, 0.75]), abs=1)
    assert ranks.statistic == pytest.approx(stats.mannwhitneyu(*samples).statistic, rel=0.01)
    for column in baseline.columns:
        for site, own in column.sites.items():
            own = own.overall
            assert own.n + own.missing + own.withheld == (table["site"] == site).sum()
            assert not {own.n, own.missing, own.withheld, *own.counts.values()} & {1, 2}


def test_combined_figures_name_the_sites_that_they_lack():
    table = cohort(1, sizes=(40, 40, 40, 20), features=3)
    table["stage"] = np.resize(["I", "I", "II", "II", "III", "III"], len(table))
    table.loc[0, "stage"] = "rare"
    table.loc[table["site"] == "d", "y"] = [1] + [0] * 19
    results = run(baseline_plan(["stage", "x0", "absent"], validate="d"), table).results
    stage, number = results.baseline.columns
    assert "rare" not in results.model_dump_json()
    assert stage.groups["train"].overall.lacks == ["a"]
    assert stage.between_classes["all"][0].lacks == ["a", "d"]
    assert number.sites["d"].classes == {"negative": None, "positive": None}
    assert number.groups["all"].overall.n == len(table)
    assert number.groups["all"].classes["negative"].lacks == ["d"]
    assert "absent" in results.baseline.notes[0]


def test_many_inputs_give_no_table_by_default():
    baseline = run(baseline_plan(None), cohort(0, features=31)).results.baseline
    assert not baseline.columns
    assert "evaluation.baseline" in baseline.notes[0]


@pytest.mark.parametrize("column", ["patient_id", "Image", "y", "x*"])
def test_the_plan_refuses_what_must_not_be_described(column):
    with pytest.raises(ValidationError, match=r"evaluation\.baseline"):
        Plan.model_validate(baseline_plan([column]))


@pytest.mark.parametrize(
    ("name", "cell"),
    [("seen", "2020-01-{:02}"), ("seen", "202001{:02}"), ("file", "/scans/{}"), ("MRN", "{}")],
)
def test_identifying_columns_are_refused_in_the_first_round(tmp_path, name, cell):
    table = cohort(0, sizes=(20, 20, 20), features=3)
    table[name] = [cell.format(row % 20 + 1) for row in table.index]
    plan, transport = federate(tmp_path, baseline_plan([name]), table)
    with pytest.raises(FedmarkerError, match="identifiers"):
        run_study(plan, Rounds(transport, plan.hash, run="0" * 32))
    assert len(transport.rounds) == 1


def test_a_private_study_describes_only_what_it_names():
    model = {"inputs": {"columns": ["x0"]}, "privacy": {"epsilon": 8, "delta": 1e-5}}
    plan = plan_for(model, validation="none", columns={"x0": {"bounds": [-5, 5]}})
    study, transport = run_recorded(plan, cohort(0, features=3))
    assert study.results.baseline is None
    assert not any(isinstance(task, DescribeBaseline) for task in transport.tasks("a"))

    named = Plan.model_validate(plan | {"evaluation": {"baseline": ["x1"]}})
    assert any("x1" in release for release in outside_epsilon(named))
    with pytest.raises(LocalError, match="baseline"):
        Policy(forbid_non_private=True).check(named, "a", ["x0", "x1"])
    with pytest.raises(LocalError, match="x1"):
        Policy(forbidden_columns=("x1",)).check(named, "a", ["x0", "x1"])


def test_the_approval_text_names_the_levels_that_leave_a_validation_site(tmp_path):
    table = cohort(0, features=3).assign(stage=lambda t: np.where(t.index % 3, "I", "II"))
    table.loc[len(table) - 1, "stage"] = "rare"
    plan, _ = federate(tmp_path, baseline_plan(["stage", "x0"], train="ab", validate="c"), table)
    home = SiteHome(tmp_path / "sites" / "c")
    own = home.table().read()
    text = write_notice(home, Terms(plan=plan, peers={}), own, Snapshot.of(plan, own))
    assert "of stage: counts of the values i, ii." in text
    assert "of x0: its mean, SD" in text
