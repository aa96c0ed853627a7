"""Survival by predicted group through real studies, against lifelines and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import median_survival_times
from lifelines.utils.concordance import _concordance_summary_statistics as count_pairs
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from fedmarker.errors import FedmarkerError
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.federation.rounds import Rounds
from fedmarker.options import checked
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_simulation.engines.embedded import EmbeddedTransport
from fedmarker_simulation.sites import set_up_sites
from tests.support import cohort, federate, plan_for, run, run_recorded

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas version 4")
OS = {"time": "days", "event": "died"}


def followed(seed=0, **options):
    table, rng = cohort(seed, **options), np.random.default_rng(seed)
    death = rng.exponential(900 * np.exp(-table.y))
    lost = rng.uniform(0, 1500, len(table))
    return table.assign(days=np.minimum(death, lost).round(), died=(death < lost).astype(int))


def run_with_rows(plan, table):
    """The results, and the table's rows with the held-out scores that stayed at their sites."""
    parts, save = [], HeldOut.save

    def note(held, site, model, outcome):
        ids = np.array(site.patients.table.ids)[held.rows]
        own = {"score": held.scores[:, 0], "called": held.called, "split": held.splits}
        cohort = "cv" if site.trains else "external"
        parts.append(pd.DataFrame({"patient_id": ids, "model": model, "part": cohort, **own}))
        save(held, site, model, outcome)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HeldOut, "save", note)
        results = run(plan, table).results
    return results, pd.concat(parts).query("model == 'm'").merge(table, on="patient_id")


def check_tests(found, rows):
    chi2, p = survdiff(rows.t, rows.e, rows.called, strata=rows.site.to_numpy())
    assert (found.log_rank.chi2, found.log_rank.p) == pytest.approx((chi2, p), rel=1e-6, abs=1e-12)
    cox = PHReg(rows.t, rows[["called"]].astype(float), rows.e, strata=rows.site, ties="efron")
    cox, ratio = cox.fit(), found.hazard_ratio
    expected = [*np.exp([cox.params[0], *cox.conf_int()[0]]), cox.pvalues[0]]
    assert [ratio.value, *ratio.ci, ratio.p] == pytest.approx(expected, rel=1e-6, abs=1e-9)
    strata = (own for _, own in rows.groupby(["site", "split"]))
    right, tied, pairs = np.sum(
        [count_pairs(own.t.to_numpy(), -own.score.to_numpy(), own.e.to_numpy()) for own in strata],
        axis=0,
    )
    assert found.c_index.value == pytest.approx((right + tied / 2) / pairs, abs=1e-9)


def check_exact(found, rows, time, event):
    known = rows.assign(t=rows[time], e=rows[event]).dropna(subset=["t", "e"])
    assert (found.n, found.missing) == (len(known), len(rows) - len(known))
    check_tests(found, known)
    cox = CoxPHFitter().fit(
        known[["t", "e", "called", "site"]],
        "t",
        "e",
        strata="site",
        fit_options={"precision": 1e-12, "r_precision": 1e-15},
    )
    assert found.hazard_ratio.value == pytest.approx(cox.hazard_ratios_.iloc[0], rel=1e-6)
    for name, (_, own) in zip(("negative", "positive"), known.groupby("called"), strict=True):
        curve, fit = found.curves[name], KaplanMeierFitter().fit(own.t, own.e)
        assert (curve.n, curve.events, curve.approximate) == (len(own), own.e.sum(), False)
        assert curve.times == pytest.approx(fit.timeline)
        expected = np.column_stack([fit.survival_function_, fit.confidence_interval_])
        assert np.c_[curve.survival, curve.lower, curve.upper] == pytest.approx(expected, abs=1e-9)
        assert curve.at_risk == [(own.t >= mark).sum() for mark in found.risk_times]
        medians = [np.inf if m is None else m for m in (curve.median, *curve.median_ci)]
        limits = median_survival_times(fit.confidence_interval_).iloc[0]
        assert medians == pytest.approx([fit.median_survival_time_, *limits])


def tcga(data):
    table = pd.read_csv(data / "tcga-brca" / "patients.csv")
    plan = plan_for(
        {"inputs": {"columns": ["age_at_index", "ajcc_pathologic_stage*", "treatment*"]}},
        train=["northeast", "south", "west"],
        validate=["midwest", "europe", "canada"],
        outcome={"column": "E", "positive": 1},
        survival={"time": "T", "event": "E", "unit": "days"},
    )
    return plan, table


def loris(data):
    table = pd.read_csv(data / "loris" / "patients.csv").query("site != 'ravi'")
    plan = plan_for(
        {"inputs": {"columns": ["TMB", "NLR", "Age", "Albumin"]}},
        train=["msk"],
        validate=["shim", "kato", "pradat"],
        outcome={"column": "Response", "positive": 1},
        survival=[{"name": k, "time": f"{k}_Months", "event": f"{k}_Event"} for k in ("OS", "PFS")],
    )
    return plan, table


@pytest.mark.parametrize("study", [tcga, loris])
def test_everything_is_exact_at_min_cell_1(data, study):
    plan, table = study(data)
    results, rows = run_with_rows(plan | {"min_cell": 1}, table)
    entries = results.models["m"].survival
    assert list(entries) == (["T"] if study is tcga else ["OS", "PFS"])
    for entry in entries.values():
        for part in ("cv", "external"):
            check_exact(getattr(entry, part), rows[rows.part == part], entry.time, entry.event)


def test_the_default_has_exact_tests_and_close_curves(data):
    results, rows = run_with_rows(*loris(data))
    rows = rows.assign(t=rows.OS_Months, e=rows.OS_Event).dropna(subset=["t", "e"])
    found, rows = results.models["m"].survival["OS"].cv, rows[rows.part == "cv"]
    check_tests(found, rows)
    for curve, (_, own) in zip(found.curves.values(), rows.groupby("called"), strict=True):
        fit = KaplanMeierFitter().fit(own.t, own.e)
        assert curve.approximate
        assert curve.survival == pytest.approx(fit.predict(curve.times).to_numpy(), abs=0.02)
        assert curve.median == pytest.approx(fit.median_survival_time_, rel=0.05)


def test_unlabelled_patients_count_and_those_without_follow_up_are_counted():
    table = followed()
    table.loc[::7, "y"] = table.loc[::10, "days"] = table.loc[::25, "died"] = np.nan
    results, rows = run_with_rows(
        plan_for(train="ab", validate="c", survival=OS, min_cell=1), table
    )
    found = results.models["m"].survival["days"]
    assert len(rows) == len(table)
    check_exact(found.cv, rows[rows.part == "cv"], "days", "died")
    check_exact(found.external, rows[rows.part == "external"], "days", "died")


def test_words_for_events_a_public_grid_and_few_rounds():
    table, grid = followed(sizes=(150, 150)), [180, 365, 730]
    table["status"] = table.died.map({1: "Dead", 0: "alive"})
    table["coded"] = table.died.map({1: "1:DECEASED", 0: "No"})
    entries = [OS | {"event": e, "name": e, "grid": grid} for e in ("died", "status", "coded")]
    study, transport = run_recorded(plan_for(train="ab", survival=entries), table)
    numbers, words, codes = (entry.cv for entry in study.results.models["m"].survival.values())
    assert numbers == words == codes
    assert numbers.risk_times == [0, *grid]
    at_risk = np.sum([curve.at_risk for curve in numbers.curves.values()], axis=0)
    # The last two steps are merged here, so the last number is an estimate.
    assert at_risk[:3].tolist() == [(table.days >= t).sum() for t in (0, 180, 365)]
    kinds = [task.kind for task in transport.tasks("a")]
    assert kinds.count("count_survival") == 1
    assert kinds.count("sum_survival") <= 4
    assert "tell_survival" not in kinds


@pytest.mark.parametrize(
    ("column", "cells", "code", "message"),
    [
        ("days", "-3", "bad_survival_time", "is negative"),
        ("days", "2021-03-04", "bad_survival_time", "Dates cannot be used"),
        ("days", "04.03.2021", "bad_survival_time", "Dates cannot be used"),
        ("days", "20210304", "bad_survival_time", "looks like a date"),
        ("days", "44259", "bad_survival_time", "looks like a date"),
        ("died", "2", "bad_survival_event", "cannot tell whether '2' is an event"),
    ],
)
def test_a_fault_shows_in_the_first_round(tmp_path, column, cells, code, message):
    table = followed().astype({column: str})
    table.loc[table.site == "c", column] = cells
    plan, transport = federate(tmp_path, plan_for(train="ab", validate="c", survival=OS), table)
    with pytest.raises(FedmarkerError, match=rf"Site c stopped \({code}\)"):
        run_study(plan, Rounds(transport, plan.hash, run="0" * 32))
    assert len(transport.rounds) == 1
    assert message in (tmp_path / "sites" / "c" / "site.log").read_text()


def test_sites_and_groups_without_events_lose_only_their_figures():
    table = followed(sizes=(60, 60, 60, 60))
    table["x0"] = table.y * 50.0 + table.x0
    table["died"] *= table.y
    table.loc[table.site == "b", "died"] = 0
    table.loc[table.site == "d", "days"] = np.nan
    plan = plan_for({"inputs": {"columns": ["x0"]}}, train="ab", validate="d", survival=OS)
    found = run(plan, table).results.models["m"].survival["days"]
    assert found.cv.log_rank.p < 0.001
    assert found.cv.hazard_ratio is None
    assert "no bound" in found.cv.withheld["hazard_ratio"]
    assert set(found.cv.curves["negative"].survival) == {1}
    assert "fewer than 3 events" in found.cv.sites["b"].withheld[0]
    assert (found.external.n, found.external.missing) == (0, 60)
    assert set(found.external.withheld) == {"curves", "log_rank", "hazard_ratio", "c_index"}


def test_a_validation_site_without_the_columns_is_named(tmp_path):
    table = followed(sizes=(60, 60, 60))
    table.loc[table.site == "b", "days"] *= 30
    for site, own in table.groupby("site"):
        (tmp_path / "data" / site).mkdir(parents=True)
        own = own.drop(columns=["days", "died"] if site == "c" else [])
        own.to_csv(tmp_path / "data" / site / "patients.csv", index=False)
    plan = Plan.model_validate(plan_for(train="ab", validate="c", survival=OS))
    transport = EmbeddedTransport(set_up_sites(plan, tmp_path / "data", tmp_path / "sites"))
    results = run_study(plan, Rounds(transport, plan.hash, run="0" * 32)).results
    found = results.models["m"].survival["days"]
    assert "lacks the time or the event column" in found.external.sites["c"].withheld[0]
    assert "Follow-up at b is many times that at a" in found.cv.warnings[0]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"time": "t"}, "survival.event: this key is required"),
        ([OS, {"time": "t", "evnt": "e"}], "survival.1: unknown key 'evnt'. Did you mean 'event'?"),
        ("days", "survival: write {time: COLUMN, event: COLUMN}, or a list of these"),
        ([OS, OS], "survival: two entries are called 'days'; give each a `name`"),
        ({"time": "t", "event": "T"}, "survival: `time` and `event` are one column; name two"),
        (OS | {"grid": [2, 1]}, "survival: write `grid` as rising times from 0 on, as in"),
    ],
)
def test_a_wrong_entry_gets_one_message(written, message):
    with pytest.raises(FedmarkerError) as error:
        checked(plan_for(survival=written), Plan, "study.yaml")
    (line,) = str(error.value).splitlines()[1:]
    assert line.strip().startswith(message)
