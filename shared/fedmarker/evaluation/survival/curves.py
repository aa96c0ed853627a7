"""Kaplan-Meier curves from the sites' life tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedmarker.evaluation.auc import Z_95
from fedmarker.evaluation.survival.life_table import Cells, LifeTable, multiples, round_up
from fedmarker.evaluation.survival.results import SurvivalCurve
from fedmarker.methods.view import Floats

GROUPS = ("negative", "positive")
_ROUNDING_UP = 1.5
"""About how far a table's `scale` lies above the mean that it was rounded from."""
_MOST_RISK_TIMES = 8


class _Course(NamedTuple):
    times: Floats
    at_risk: Floats
    deaths: Floats
    exposed: Floats
    """Those among whom the deaths up to each time are counted."""


def kaplan_meier(
    tables: Sequence[LifeTable], grid: Sequence[float], min_cell: int
) -> tuple[dict[str, SurvivalCurve], list[float]]:
    """By group, and the times of their numbers at risk. A group too small to draw is absent."""
    courses = {}
    for group in range(len(GROUPS)):
        course = _exact(tables, group) if min_cell == 1 else _on_grid(tables, group, min_cell)
        if len(course.times) > (min_cell > 1):
            courses[group] = course
    if not courses:
        return {}, []
    end = max(course.times[-1] for course in courses.values())
    marks = multiples(round_up(end / _MOST_RISK_TIMES), _MOST_RISK_TIMES)
    marks = np.union1d(0.0, grid) if grid else marks[marks <= end]
    curves = {
        GROUPS[group]: _curve(tables, group, course, marks, min_cell)
        for group, course in courses.items()
    }
    return curves, marks.tolist()


def _from_here_on(counts: Floats) -> Floats:
    return np.cumsum(counts[::-1])[::-1]


def _exact(tables: Sequence[LifeTable], group: int) -> _Course:
    times, places = np.unique(np.concatenate([t.times for t in tables]), return_inverse=True)
    deaths, censored = (
        np.bincount(places, np.concatenate([cells.counts[group] for cells in kind])).astype(float)
        for kind in ([t.events for t in tables], [t.censored for t in tables])
    )
    at_risk = _from_here_on(deaths + censored)
    own = (deaths + censored > 0) | ((times == 0) & (at_risk > 0))
    return _Course(times[own], at_risk[own], deaths[own], at_risk[own])


def _share_out(cells: Cells, group: int, weights: Floats) -> Floats:
    interval = np.searchsorted(cells.ends, np.arange(len(weights)), "right")
    weights = weights + 1e-100
    shared: Floats = cells.counts[group][interval] * (
        weights / np.bincount(interval, weights)[interval]
    )
    return shared


def _spread(table: LifeTable, group: int) -> tuple[Floats, Floats]:
    """Events and censorings in each step of the site's grid.

    Within a merged interval, follow-up is taken to thin out exponentially, and events to come at a
    constant rate among those at risk.
    """
    mean = table.scale / _ROUNDING_UP
    thinning = -np.diff(np.exp(-table.times / mean), append=0)
    deaths, censored = (_share_out(c, group, thinning) for c in (table.events, table.censored))
    widths = np.append(np.diff(table.times), 2 * mean)
    for _ in range(5):
        leaving = deaths + censored
        deaths = _share_out(table.events, group, (_from_here_on(leaving) - leaving / 2) * widths)
    return deaths, censored


def _on_grid(tables: Sequence[LifeTable], group: int, min_cell: int) -> _Course:
    """The actuarial estimate: who is censored within a step counts as at risk for half of it."""
    times = np.unique(np.concatenate([table.times for table in tables]))
    at_risk, deaths, exposed = np.zeros((3, len(times)))
    for table in tables:
        steps = int(np.searchsorted(times, table.times[-1])) + 1
        dying, lost = (
            np.interp(times[:steps], table.times, _from_here_on(counts))
            for counts in _spread(table, group)
        )
        at_risk[:steps] += dying + lost
        deaths[1:steps] -= np.diff(dying)
        exposed[1:steps] += (dying + lost)[:-1] + np.diff(lost) / 2
    exposed[0] = at_risk[0]
    # Beyond the last interval that any site closed, a curve would show only the assumptions.
    kinds = ((t.times, cells.ends[:-1]) for t in tables for cells in (t.events, t.censored))
    horizon = max(own[ends].max(initial=0) for own, ends in kinds)
    shown = (times <= horizon) & (np.rint(at_risk) >= min_cell)
    return _Course(times[shown], at_risk[shown], deaths[shown], exposed[shown])


def _curve(
    tables: Sequence[LifeTable], group: int, course: _Course, marks: Floats, min_cell: int
) -> SurvivalCurve:
    times, at_risk, deaths, exposed = course
    survival = np.cumprod(1 - deaths / exposed).clip(0, 1)
    lower, upper, inside = survival.copy(), survival.copy(), (survival > 0) & (survival < 1)
    greenwood = np.cumsum(deaths[inside] / (exposed * (exposed - deaths))[inside]).clip(0)
    reach = np.exp((Z_95 * np.sqrt(greenwood) / -np.log(survival[inside])).clip(max=100))
    lower[inside], upper[inside] = survival[inside] ** reach, survival[inside] ** (1 / reach)

    def median(curve: Floats) -> float | None:
        if not (reached := np.flatnonzero(curve <= 0.5 + 1e-12)).size:
            return None
        ends = [reached[0], reached[0] - 1]
        return float(times[ends[0]] if min_cell == 1 else np.interp(0.5, curve[ends], times[ends]))

    if min_cell == 1:
        numbers = np.append(at_risk, 0)[np.searchsorted(times, marks)]
    else:
        numbers = np.interp(marks, times, at_risk, right=np.nan)
    return SurvivalCurve(
        n=round(at_risk[0]),
        events=sum(int(table.events.counts[group].sum()) for table in tables),
        times=times.tolist(),
        survival=survival.tolist(),
        lower=lower.tolist(),
        upper=upper.tolist(),
        at_risk=_without_small_steps(np.rint(numbers), min_cell),
        median=median(survival),
        median_ci=(median(lower), median(upper)),
        approximate=min_cell > 1,
    )


def _without_small_steps(numbers: Floats, min_cell: int) -> list[int | None]:
    """They are estimates, but a printed step of one or two would be read as a count."""
    shown: list[int | None] = []
    last = numbers[0]
    for number in numbers:
        fit = number == last or last - number >= min_cell
        shown.append(int(last := number) if fit else None)
    return shown
