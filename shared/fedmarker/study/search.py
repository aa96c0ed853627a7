"""Choose among a search's candidates, anew for each split and from its training patients alone.

Candidates that begin alike share those steps' fits, and all advance in lockstep.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from fedmarker.errors import LocalError
from fedmarker.evaluation.auc import Stratum, wins_and_pairs
from fedmarker.federation.lockstep import together
from fedmarker.federation.task import Sums, SumTask
from fedmarker.federation.wire import Shared
from fedmarker.methods.classifier import apply_methods
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import Floats, Split, View
from fedmarker.study.plan import Plan
from fedmarker.study.results import CandidateResults, SearchResults
from fedmarker.study.search_model import Candidate, SearchModel

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData


class InnerAuc(SumTask):
    kind = "inner_auc"
    releases = (
        "For a search's candidate, how many pairs of patients it ranks rightly in an inner fold, "
        "or at this site when it is left out."
    )
    view: Shared[View]
    outers: tuple[Split, ...] = Field(min_length=1, max_length=2)
    """For each, the patients are those whom the view holds out and this split trains on."""

    @property
    def model(self) -> str:
        return self.view.model

    def run(self, site: "SiteData") -> Sums:
        held = site.held_out(self.view.split) & (site.labels[self.view.outcome] >= 0)
        scored = site.scores(self.view, held)
        parts = (~site.held_out(outer)[held] for outer in self.outers)
        strata = (Stratum(scored.values[rows], scored.labels[rows]) for rows in parts)
        return (np.array([wins_and_pairs(stratum) for stratum in strata], np.int64),)


class Choice(NamedTuple):
    winners: list[Candidate]
    """For each of the validation's splits."""
    results: SearchResults


async def choose(
    plan: Plan, model: SearchModel, outers: Sequence[Split], begin: Callable[[int, Split], Fit]
) -> Choice:
    """`outers` starts with the final model's split. `begin` starts a fit on one of the inputs."""
    served: dict[Split, list[Split]] = {}
    for outer in outers:
        for part in plan.inner_parts(outer):
            served.setdefault(outer.joined(part), []).append(outer)
    inputs = range(len(model.search.inputs))
    preparations = [model.model_of(index).preparation() for index in inputs]
    tried = iter(
        await together(
            _try_all(model, begin(index, split), preparations[index], tuple(own))
            for (split, own), index in product(served.items(), inputs)
        )
    )
    counts: dict[Split, list[Floats]] = {outer: [] for outer in outers}
    for own in served.values():
        candidates = np.concatenate([next(tried) for _ in inputs])
        for place, outer in enumerate(own):
            counts[outer].append(candidates[:, place])

    listed = model.candidates()
    figures = [_figures(np.stack(counts[outer], axis=1)) for outer in outers]
    places = [_winner(*own, model.search.tolerance) for own in figures]
    rows = zip(listed, *(np.where(np.isnan(x), None, x) for x in figures[0]), strict=True)  # type: ignore[call-overload]
    results = SearchResults(
        candidates=[CandidateResults(**model.labels(c), auc=auc, rsd=rsd) for c, auc, rsd in rows],
        winner=places[0],
        # In the table's order, leave-one-out's would each say something of one patient.
        fold_winners=sorted(places[1:]) if plan.validation.leave_one_out else places[1:],
    )
    return Choice([listed[place] for place in places[1:]], results)


async def fit_winner(
    model: SearchModel, results: SearchResults, begin: Callable[[int], Fit]
) -> Fit:
    """The final model. A winner that keeps no input is struck from `results`, and the next wins."""
    listed, prepared = model.candidates(), dict[int, Fit]()
    while True:
        winner = listed[results.winner]
        own = model.model_of(winner.inputs, winner)
        results.winner_steps = own.steps()
        try:
            if winner.inputs not in prepared:
                prepared[winner.inputs] = await apply_methods(
                    begin(winner.inputs), own.preparation()
                )
            steps = [*own.select, *own.classification()]
            return await apply_methods(prepared[winner.inputs], steps)
        except LocalError as error:
            for candidate, row in zip(listed, results.candidates, strict=True):
                alike = candidate.select == winner.select or winner.inputs not in prepared
                if candidate.inputs == winner.inputs and alike:
                    row.auc = row.rsd = None
            auc, rsd = np.array([(row.auc, row.rsd) for row in results.candidates], float).T
            if error.code != "no_inputs" or np.isnan(auc).all():
                raise
            results.winner = _winner(auc, rsd, model.search.tolerance)


async def _try_all(
    model: SearchModel, fit: Fit, preparation: list[Method], outers: tuple[Split, ...]
) -> Floats:
    """Candidates x outers x (wins, pairs) x classes. It is NaN for one that cannot be fitted."""
    grid, classes = model.search, fit.view.classes
    stages = (
        [preparation],
        [list(chain) for chain in grid.select],
        [[resample] if resample else [] for resample in grid.resample],
        [classifier.methods() for classifier in grid.classifier],
    )

    async def branch(fit: Fit, methods: list[Method], depth: int) -> Floats:
        try:
            fit = await apply_methods(fit, methods)
        except LocalError:
            if not depth:
                raise
            below = int(np.prod([len(stage) for stage in stages[depth + 1 :]]))
            return np.full((below, len(outers), 2, classes if classes > 2 else 1), np.nan)
        if depth + 1 < len(stages):
            return np.concatenate(
                await together(branch(fit, m, depth + 1) for m in stages[depth + 1])
            )
        (counts,) = await fit.federation.sum(InnerAuc(view=fit.view, outers=outers))
        return counts[None].astype(np.float64)

    return await branch(fit, preparation, 0)


def _figures(counts: Floats) -> tuple[Floats, Floats]:
    """From candidates x inner parts x (wins, pairs) x classes: each one's AUC, and RSD in %."""
    wins, pairs = counts[:, :, 0], counts[:, :, 1]
    usable = (np.nan_to_num(pairs).max(axis=0) > 0).all(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        auc = (wins.sum(axis=1) / pairs.sum(axis=1)).mean(axis=1)
        if usable.sum() < 2:
            return auc, np.full_like(auc, np.nan)
        parts = (wins / pairs)[:, usable].mean(axis=2)
        return auc, 100 * parts.std(axis=1, ddof=1) / parts.mean(axis=1)


def _winner(auc: Floats, rsd: Floats, tolerance: float) -> int:
    if np.isnan(auc).all():
        raise LocalError(
            "no_candidate",
            "No candidate of the search could be fitted and scored in every inner fold. "
            "Run one as a model of its own to see why, or use fewer folds.",
        )
    near = np.flatnonzero(auc >= np.nanmax(auc) - tolerance)
    return int(near[np.lexsort((-auc[near], rsd[near].round(9)))[0]])
