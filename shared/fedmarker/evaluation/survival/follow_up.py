"""A site's times and events, read from its table and joined to each model's held-out scores."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.held_out import HeldOut
from fedmarker.methods.view import Floats
from fedmarker.privacy.levels import level_of
from fedmarker.study.evaluation_settings import Survival
from fedmarker.tables.table import PatientTable

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan
    from fedmarker.study.site_data import SiteData

_EVENT = ("1", "yes", "y", "true", "event", "dead", "died", "death", "deceased")
_RELAPSE = ("recurred", "recurrence", "relapse", "relapsed", "progressed", "progression")
_NONE = ("0", "no", "n", "false", "censored", "alive", "living")
_STATUS = {"": np.nan} | dict.fromkeys(_EVENT + _RELAPSE, 1.0) | dict.fromkeys(_NONE, 0.0)
_SPREADSHEET_DATES = (25_569, 60_000)
"""1970 to 2064, as a spreadsheet counts days."""
_LONGEST = 1e7
"""Below any date written as 20240131."""
_DURATION = "Write the time from the start of follow-up as a number, such as days or months."


class FollowUp(NamedTuple):
    """One model's held-out patients whose time and event are known."""

    times: Floats
    events: NDArray[np.bool_]
    positive: NDArray[np.bool_]
    """What the model called them."""
    scores: Floats
    splits: NDArray[np.int64]
    missing: int = 0

    @classmethod
    def of(cls, held: HeldOut, times: Floats, events: Floats) -> Self:
        known = held.take(~np.isnan(times + events)[held.rows])
        return cls(
            times=times[known.rows],
            events=events[known.rows] == 1,
            positive=known.called == 1,
            scores=known.scores[:, 0],
            splits=known.splits,
            missing=len(held.rows) - len(known.rows),
        )

    def ranks_enough(self, min_cell: int) -> bool:
        return int(self.events.sum()) >= min_cell

    def compares_enough(self, min_cell: int) -> bool:
        smaller = min(self.positive.sum(), (~self.positive).sum())
        return self.ranks_enough(min_cell) and int(smaller) >= min_cell


def analyses(plan: "Plan") -> list[tuple[Survival, str]]:
    """Each entry with each model, in the order in which tasks and answers hold them."""
    binary = [name for name in plan.models if len(plan.outcomes_of(name)[0].class_names) == 2]
    return [(entry, name) for entry in plan.survivals() for name in binary]


def follow_ups(site: "SiteData") -> Iterator[FollowUp | None]:
    """For each of the `analyses`. None where a validation site lacks the columns."""
    columns = read_follow_up(site)
    for entry, model in analyses(site.plan):
        held = HeldOut.load(site, model, site.plan.outcomes_of(model)[0].key)
        yield FollowUp.of(held, *columns[entry]) if entry in columns else None


def read_follow_up(site: "SiteData") -> dict[Survival, tuple[Floats, Floats]]:
    """Times and events, NaN where missing.

    A training site must have the columns: a misspelt one would let a wildcard take in the real one.
    """
    table = site.patients.table
    return {
        entry: (_times(table, entry.time), _events(table, entry.event))
        for entry in site.plan.survivals()
        if site.trains or (table.find(entry.time) and table.find(entry.event))
    }


def _times(table: PatientTable, column: str) -> Floats:
    times, unreadable = table.parse_numbers(column)
    known = np.flatnonzero(~np.isnan(times))
    low, high = _SPREADSHEET_DATES
    as_dates = (times > _LONGEST) | ((low < times[known]) & (times[known] < high)).all()
    faults: dict[str, Iterable[int]] = {
        "is not a number": list(unreadable),
        "is negative": known[times[known] < 0],
        "looks like a date": known[as_dates[known]],
    }
    for fault, rows in faults.items():
        for row in map(int, rows):
            problem = (
                f"{table.cells(column)[row]!r} {fault}. {_DURATION} Dates cannot be used. "
                "Leave the cell empty if the time is not known."
            )
            raise table.fault("bad_survival_time", row, column, problem)
    return times


def _events(table: PatientTable, column: str) -> Floats:
    cells = table.texts(column)
    # Cancer registries export a code with its meaning, as in 1:DECEASED.
    meanings = {cell: _STATUS.get(level_of(cell).split(":")[0]) for cell in set(cells)}
    for row, cell in enumerate(cells if None in meanings.values() else ()):
        if meanings[cell] is None:
            problem = (
                f"cannot tell whether {cell!r} is an event. Write 1, yes or dead for an event, and "
                "0, no or alive for none, or map the values under `labels:` in site.yaml."
            )
            raise table.fault("bad_survival_event", row, column, problem)
    return np.array([meanings[cell] for cell in cells], np.float64)
