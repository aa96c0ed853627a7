"""What the accounting takes for granted: each patient's bounded part, and the noise."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedmarker.errors import LocalError
from fedmarker.methods.combat import Harmonize
from fedmarker.methods.noised import NoisedSum
from fedmarker.methods.noised_scaling import NoisedDeviations, NoisedValues
from fedmarker.methods.noisy_count import NoisyCount
from fedmarker.methods.perceptron import NoisedGradient, Perceptron
from fedmarker.methods.view import Layout, TableColumns, View
from fedmarker.study.patients import Patients
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import cost_of
from fedmarker.study.validation import Validation
from fedmarker.tables.source import TableSource
from fedmarker_client.home import SiteHome
from fedmarker_client.open_run import OpenRun
from tests.privacy.support import patients, private_plan
from tests.support import cohort, federate, run_recorded

VIEW = View(model="m", outcome="y", layout=Layout())


@given(st.integers(0, 10**6), st.sampled_from([0.1, 1, 1e3, 1e200, np.inf, np.nan]))
def test_one_patient_moves_each_sum_by_at_most_its_bound(seed, size):
    rng = np.random.default_rng(seed)
    count, radius = rng.integers(0, 20), rng.uniform(0.1, 3)
    values = rng.normal(size=(count + 1, 4))
    values[-1, : rng.integers(1, 5)] *= size
    more = patients(values, rng.integers(0, 2, count + 1))
    fewer = more.take(np.arange(count + 1) < count)
    deep = Perceptron(weights=3 * rng.normal(size=15 + 8 + 3), hidden=(3, 2), activation="relu")
    for task in (
        NoisyCount(view=VIEW),
        NoisedValues(view=VIEW, radius=radius),
        NoisedDeviations(view=VIEW, radius=radius, centre=rng.normal(size=4), own_centres={}),
        NoisedGradient(view=VIEW, radius=radius, network=Perceptron(weights=rng.normal(size=5))),
        NoisedGradient(view=VIEW, radius=radius, network=deep),
    ):
        with np.errstate(all="ignore"):
            moved = task.over(more)[0] - task.over(fewer)[0]
        assert np.linalg.norm(moved) <= task.bound * (1 + 1e-9)


def test_the_bound_holds_through_a_site_s_folds_and_steps_even_ones_that_mix_rows(tmp_path):
    written, table = private_plan({"harmonize": "combat"}), cohort(0)
    table.loc[0, ["x0", "x1"]] = [1e9, np.nan]
    tasks = [t for t in run_recorded(written, table)[1].tasks("a") if isinstance(t, NoisedSum)]
    *before, combat, _ = tasks[-1].view.steps
    assert isinstance(combat, Harmonize)
    # Without its parameters, ComBat would estimate them from the site's exact rows.
    mixing = tasks[-1].view.with_steps(*before, combat.model_copy(update={"known": {}}))
    tasks.append(NoisedValues(view=mixing, radius=1.0))
    rows = []
    for name, kept in (("more", table), ("fewer", table.drop(0))):
        (tmp_path / name).mkdir()
        plan, _ = federate(tmp_path / name, written, kept)
        site = OpenRun(SiteHome(tmp_path / name / "sites" / "a"), plan.hash, "0" * 32)._data
        rows.append([site.frame(task.view) for task in tasks])
    for task, more, fewer in zip(tasks, *rows, strict=True):
        np.testing.assert_array_equal(more.values[1:], fewer.values)
        sums = [task.over(frame.take(frame.training))[0] for frame in (more, fewer)]
        assert np.linalg.norm(sums[0] - sums[1]) <= task.bound * (1 + 1e-9)


def site_with(frame, **privacy):
    plan = Plan.model_validate(private_plan(privacy=privacy))
    cost = cost_of(plan, "m")
    site = SimpleNamespace(plan=plan, name="a", spend=lambda _: cost.noise, frame=lambda _: frame)
    return site, cost


@pytest.mark.parametrize("count", [0, 5])
def test_noise_has_the_calibrated_sd_even_with_no_patient(count):
    width = 40_000
    frame = patients(np.ones((count, width)), np.ones(count, int))
    site, cost = site_with(frame)
    tasks = (
        NoisedValues(view=VIEW, radius=2.0),
        NoisedDeviations(view=VIEW, radius=3.0, centre=np.zeros(width), own_centres={}),
        NoisedGradient(view=VIEW, radius=0.5, network=Perceptron(weights=np.zeros(1 + width))),
    )
    for task, charged in zip(tasks, cost.mechanisms[1:], strict=True):
        (total,), (variance,) = task.run(site)
        noise = total - task.over(frame)[0]
        assert noise.std() == pytest.approx(charged.noise * task.bound, rel=0.025)
        assert noise.std() == pytest.approx(variance**0.5, rel=0.025)


def test_patients_are_drawn_at_the_sampling_rate(monkeypatch):
    site, _ = site_with(patients(np.ones((40_000, 1)), np.ones(40_000, int)), sampling_rate=0.5)
    drawn = []
    monkeypatch.setattr(
        NoisedGradient, "over", lambda _, frame: (drawn.append(len(frame.labels)) or np.zeros(2),)
    )
    for _ in range(10):
        NoisedGradient(view=VIEW, radius=1.0, network=Perceptron(weights=np.zeros(2))).run(site)
    assert drawn == pytest.approx([20_000] * 10, abs=700)
    assert len(set(drawn)) > 1


@pytest.mark.parametrize(
    ("written", "shares"), [({"folds": 4}, [0.25] * 4), ({"holdout": 0.3}, [0.3, 0.7])]
)
def test_a_private_fold_depends_on_the_id_and_seed_alone(written, shares):
    validation, ids = Validation.model_validate(written), [f"p{row}" for row in range(4000)]
    folds = validation.assign_apart(ids, seed=0, inner=False)
    assert np.bincount(folds) / 4000 == pytest.approx(shares, abs=0.03)
    assert (validation.assign_apart(ids[::-3], seed=0, inner=False) == folds[::-3]).all()
    assert (validation.assign_apart(ids, seed=1, inner=False) != folds).any()


def test_one_patients_decimal_comma_does_not_rescale_the_others(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id;x\na;1.201\nb;0,5\n")
    table = TableSource(path=tmp_path / "patients.csv").read()
    layout = Layout(inputs=TableColumns(numbers=("x",), bounds={"x": (0, 2)}))
    with pytest.raises(LocalError, match="thousands separator"):
        Patients("a", table, {}, {}, "cpu").frame(layout)
