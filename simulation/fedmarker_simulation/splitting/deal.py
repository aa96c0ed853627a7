"""Which site each patient of one cohort goes to."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import FedmarkerError
from fedmarker.study.outcome import Labels
from fedmarker.study.plan import Plan

_LEAST_SKEW, _MOST_SKEW = 0.01, 1000
_UNDEALT = -1


@dataclass(frozen=True)
class Deal:
    skew: float | None = None
    """The Dirichlet distribution's alpha, or None for an even split."""

    def __post_init__(self) -> None:
        if self.skew is not None and not _LEAST_SKEW <= self.skew <= _MOST_SKEW:
            raise FedmarkerError(
                f"--skew is {self.skew:g}. Give a number from {_LEAST_SKEW}, for very unlike "
                f"sites, to {_MOST_SKEW}, for nearly even ones."
            )

    def describe(self) -> str:
        if self.skew is None:
            return "evenly"
        return f"with skewed sizes and labels (Dirichlet, alpha {self.skew:g})"

    def sites(self, plan: Plan, ids: Sequence[str], labels: Labels) -> list[str]:
        """Each patient's site. The patients' order does not matter."""
        _check_enough(plan, labels)
        # Folds come from another hash of the id, so they do not follow the sites.
        order = np.argsort([_hash(plan, f"patient {patient}").hex() for patient in ids])
        shuffled = np.array(list(labels.values()))[:, order]
        places = np.empty(len(ids), np.int64)
        places[order] = (
            _even(plan, shuffled) if self.skew is None else _skewed(plan, shuffled, self.skew)
        )
        return [plan.sites.all[place] for place in places]


def _hash(plan: Plan, what: str) -> bytes:
    return hashlib.sha256(f"split {plan.seed} {what}".encode()).digest()


def _check_enough(plan: Plan, labels: Labels) -> None:
    outcome, sites = plan.outcomes[0], len(plan.sites.all)
    for label, name in enumerate(outcome.class_names):
        count = int((labels[outcome.key] == label).sum())
        if count >= sites * plan.min_cell:
            continue
        fixes = ["add patients" if count else "check how the outcome's classes are defined"]
        if count >= sites:
            fixes.insert(0, f"write `min_cell: {count // sites}`")
        if count >= plan.min_cell:
            fixes.insert(0, f"name at most {count // plan.min_cell} under `sites`")
        raise FedmarkerError(
            f"The cohort has {count} {name} patients for {outcome.key}, too few to give each of "
            f"{sites} sites {plan.min_cell} (`min_cell`). To split it, {', or '.join(fixes)}."
        )


def _even(plan: Plan, labels: NDArray[np.int8]) -> NDArray[np.int64]:
    """In turn, by the first outcome, and within it by the others. `labels` has a row for each."""
    turns = np.argsort(np.lexsort(labels[::-1]))
    return turns % len(plan.sites.all)


def _skewed(plan: Plan, labels: NDArray[np.int8], alpha: float) -> NDArray[np.int64]:
    """Each site gets what it needs. Of the rest, each class goes by Dirichlet shares of its own."""
    places = np.full(labels.shape[1], _UNDEALT)
    first, *others = ([own == label for label in np.unique(own[own >= 0])] for own in labels)
    rarest_first = sorted((members for own in others for members in own), key=np.sum)
    needs = [(len(plan.sites.all), plan.min_cell), (len(plan.sites.train), _for_folds(plan))]
    for sites, least in needs:
        for members in (*first, *rarest_first):
            for site in range(sites):
                lacking = max(0, least - int((places[members] == site).sum()))
                places[np.flatnonzero(members & (places == _UNDEALT))[:lacking]] = site

    rng = np.random.default_rng(list(_hash(plan, "shares")))
    for label in np.unique(labels[0]):
        rest = np.flatnonzero((labels[0] == label) & (places == _UNDEALT))
        ends = np.cumsum(rng.dirichlet([alpha] * len(plan.sites.all)))[:-1] * len(rest)
        places[rest] = np.searchsorted(ends.round(), np.arange(len(rest)), side="right")
    return places


def _for_folds(plan: Plan) -> int:
    """So many of a class at each training site put `min_cell` of it into every fold."""
    validation = plan.validation
    stands_alone = validation.leave_one_site_out or any(c.reference for c in plan.combats())
    per_fold = math.ceil(plan.min_cell / (1 if stands_alone else max(1, len(plan.sites.train))))
    folds = validation.fold_count(inner=plan.uses_inner_folds)
    if not (held := validation.holdout):
        return per_fold * folds
    return math.ceil(max(per_fold / held, (per_fold * (folds - 1) + 0.5) / (1 - held)))
