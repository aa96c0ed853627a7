"""What a site's life tables give away, and the sums behind the tests."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

from fedmarker.evaluation.survival.concordance import c_index, concordance_sums
from fedmarker.evaluation.survival.curves import kaplan_meier
from fedmarker.evaluation.survival.follow_up import FollowUp
from fedmarker.evaluation.survival.hazards import MOST_STEPS, CoxSearch, RiskSets, has_finite_ratio
from fedmarker.evaluation.survival.life_table import LifeTable
from fedmarker.federation.wire import encode

GRID = tuple(range(1, 12))
SEEDS = st.integers(0, 10**6)


def patients(seed, size, effect=0.7):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=size).round(1)
    death, lost = rng.exponential(6 * np.exp(-effect * scores)), rng.uniform(0, 14, size)
    times = np.minimum(death, lost).round(1)
    return FollowUp(times, death < lost, scores > 0, scores, rng.integers(0, 3, size))


def released_rows(own, table, event):
    """For each released count, which patients it is of."""
    cells = table.events if event else table.censored
    interval = np.searchsorted(table.times[cells.ends[:-1]], own.times, "right")
    for group, place in product((0, 1), range(len(cells.ends))):
        members = (own.events == event) & (own.positive == group) & (interval == place)
        assert members.sum() == cells.counts[group, place]
        yield members


@settings(max_examples=60)
@given(SEEDS, st.integers(20, 120), st.integers(2, 5), st.booleans())
def test_no_sum_or_difference_of_three_models_tables_is_a_small_cell(seed, size, min_cell, event):
    first, rng = patients(seed, size), np.random.default_rng(seed)
    models = [first, *(first._replace(positive=rng.random(size) < p) for p in (0.3, 0.5))]
    tables = [(own, t) for own in models if (t := LifeTable.of(own, GRID, min_cell))]
    # An attacker's unknowns: patients by step of the grid, and by what each model called them.
    atoms = np.array(list(product(range(12), (0, 1), (0, 1), (0, 1))))
    cases = [
        first._replace(times=atoms[:, 0], events=np.full(len(atoms), event), positive=called)
        for called in atoms.T[1:]
    ]
    known = [np.ones(len(atoms))]
    for own, table in tables:
        assert all(not 0 < row.sum() < min_cell for row in released_rows(own, table, event))
        case = next(case for model, case in zip(models, cases, strict=True) if model is own)
        ends = (table.events if event else table.censored).ends
        interval = np.searchsorted(ends, case.times, "right")
        known += [(case.positive == g) & (interval == i) for g in (0, 1) for i in range(len(ends))]
    known = np.array(known[1:] or known, float)
    solvable = np.linalg.pinv(known) @ known
    for (own, case), start, end in product(zip(models, cases, strict=True), range(12), range(13)):
        for groups in ([0], [1], [0, 1]) if start < end and tables else ():
            cell = np.isin(case.positive, groups) & (start <= case.times) & (case.times < end)
            if np.abs(solvable @ cell - cell).max() < 1e-6:
                steps = np.minimum(own.times, 11)
                inside = np.isin(own.positive, groups) & (start <= steps) & (steps < end)
                assert not 0 < (inside & (own.events == event)).sum() < min_cell


@settings(max_examples=60)
@given(SEEDS, st.integers(10, 150), st.integers(2, 5))
def test_a_cohort_without_any_small_cell_releases_the_same(seed, size, min_cell):
    """So not even the places at which intervals were merged prove that a cell is small."""
    own = patients(seed, size)
    if not (table := LifeTable.of(own, GRID, min_cell)):
        cells = np.bincount(2 * own.events + own.positive)
        assert ((cells > 0) & (cells < min_cell)).any()
        return
    times = own.times.copy()
    for event, cells in ((True, table.events), (False, table.censored)):
        ends = cells.ends[np.searchsorted(cells.ends, np.minimum(own.times, 11), "right")]
        times[own.events == event] = ends[own.events == event] - 0.5
    other = LifeTable.of(own._replace(times=times), GRID, min_cell)
    assert encode(other.model_copy(update={"scale": table.scale})) == encode(table)


def test_the_default_grid_shows_neither_the_shortest_nor_the_longest_time():
    own = patients(0, 200)
    times = own.times.copy()
    times[times.argmax()] += 30
    times[times.argmin()] += 0.01
    tables = (LifeTable.of(each, (), 3) for each in (own, own._replace(times=times)))
    assert len(set(map(encode, tables))) == 1


@given(SEEDS, st.integers(3, 200), st.integers(1, 5), st.sampled_from([(), (0.5, 3), GRID]))
def test_curves_fall_and_print_no_small_step(seed, size, min_cell, grid):
    sites = [patients(seed + site, size) for site in range(3)]
    sites[0].times[:] *= seed % 4
    tables = [table for own in sites if (table := LifeTable.of(own, grid, min_cell))]
    for curve in kaplan_meier(tables, grid, min_cell)[0].values() if tables else ():
        bands = np.array([np.zeros(len(curve.times)), curve.lower, curve.survival, curve.upper])
        assert (np.diff(bands, axis=0) >= 0).all()
        assert (np.diff([1, *curve.survival]) <= 1e-12).all()
        steps = -np.diff([number for number in curve.at_risk if number is not None] + [0])
        assert ((steps == 0) | (steps >= min_cell)).all()


@given(SEEDS, st.integers(1, 60))
def test_concordance_sums_equal_a_count_of_all_pairs(seed, size):
    own = patients(seed, size)
    times, events, scores = own.times.round()[:, None], own.events[:, None], own.scores[:, None]
    outlived = (times < times.T) | ((times == times.T) & ~events.T)
    pairs = events & outlived & (own.splits[:, None] == own.splits)
    wins = pairs * (np.sign(scores - scores.T) + 1) / 2
    w, p = (each.sum(axis=0) + each.sum(axis=1) for each in (wins, pairs))
    found = concordance_sums(own._replace(times=times[:, 0]))
    assert found == pytest.approx([w.sum(), p.sum(), w @ w, w @ p, p @ p])


def test_the_c_index_interval_covers_the_truth():
    truth = c_index(concordance_sums(patients(0, 60_000))).value
    intervals = (c_index(concordance_sums(patients(seed, 150))).ci for seed in range(1, 401))
    assert 0.92 < np.mean([low < truth < high for low, high in intervals]) < 0.98


@settings(max_examples=100)
@given(SEEDS, st.integers(4, 300), st.floats(-6, 6), st.floats(-2, 2))
def test_the_search_finds_the_root_of_the_score(seed, size, effect, cut):
    own = patients(seed, size, effect)
    risk_sets, search = RiskSets.of(own._replace(positive=own.scores > cut)), CoxSearch()
    if has_finite_ratio(risk_sets.log_rank_sums()):
        for _ in range(MOST_STEPS):
            search.advance(risk_sets.cox_sums(search.log_ratio))
        root = brentq(lambda at: risk_sets.cox_sums(at)[0], -20, 20)
        assert search.found.value == pytest.approx(np.exp(root), rel=1e-6)
