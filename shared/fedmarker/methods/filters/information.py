"""Forward selection by mutual information, from summed count tables. Entropies are in nats."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from fedmarker.federation.task import Allowance
from fedmarker.methods.filters.levels import LOOK_AHEAD, CountByClass, CountPairs
from fedmarker.methods.filters.ranking import Ranking, best_first
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Floats

TIE_DECIMALS = 12


class Pair(NamedTuple):
    """How each column X stands to one chosen column S and the class Y.

    Only `shared` is known from tables that do not tell the classes apart.
    """

    shared: Floats
    """I(X; S)"""
    shared_within_class: Floats
    """I(X; S | Y)"""
    joint_relevance: Floats
    """I(X, S; Y)"""
    joint_entropy: Floats
    """H(X, S, Y)"""


def _entropies(counts: NDArray[Any], *kept: tuple[int, ...]) -> list[Floats]:
    """Of the margins of each column's table over the axes `kept`. Columns are the last axis."""
    patients = int(counts[..., 0].sum())
    terms, axes = entr(np.arange(patients + 1) / patients), set(range(counts.ndim - 1))
    margins = (counts.sum(axis=tuple(axes - set(own)), dtype=np.int32) for own in kept)
    return [terms.take(margin.reshape(-1, counts.shape[-1])).sum(axis=0) for margin in margins]


async def relevance(fit: Fit) -> Floats:
    """Each column's I(X; Y)."""
    (counts,) = await fit.federation.sum(CountByClass(view=fit.view))
    y, x, xy = _entropies(counts, (0,), (1,), (0, 1))
    return x + y - xy


def _pair(counts: NDArray[Any]) -> Pair:
    x, xs, xy, xsy = _entropies(counts, (2,), (0, 2), (1, 2), (0, 1, 2))
    s, y, sy = _entropies(counts[..., :1], (0,), (1,), (0, 1))
    return Pair(x + s - xs, xy + sy - xsy - y, xs + y - xsy, xsy)


class Forward(Ranking):
    """Takes the most relevant column, and then again and again the one of highest merit."""

    tables: ClassVar[type[CountPairs]]
    gather: ClassVar[np.ufunc] = np.add
    """Joins the terms of the columns chosen so far."""

    @abstractmethod
    def term(self, pair: Pair) -> Floats: ...

    def merit(self, relevance: Floats, terms: Floats, chosen: int) -> Floats:
        return relevance - terms

    async def fit(self, fit: Fit) -> Fit:
        merit = relevant = await relevance(fit)
        # A search's selectors often choose the same columns.
        known: dict[int, NDArray[Any]] = fit.memo.setdefault(
            (self.tables, fit.view.content_key), {}
        )
        free, terms = np.ones(len(merit), bool), None
        chosen: list[int] = []
        while True:
            ranked = best_first(merit, TIE_DECIMALS)
            best, *others = ranked[free[ranked]].tolist()
            chosen.append(best)
            free[best] = False
            if len(chosen) == self.features or not others:
                return fit.keep(chosen)
            if best not in known:
                wanted = (best, *(column for column in others if column not in known))[:LOOK_AHEAD]
                (counts,) = await fit.federation.sum(self.tables(view=fit.view, columns=wanted))
                # The totals are a slice of the whole round's, which a copy does not keep alive.
                known.update(
                    zip(wanted, counts.astype(np.min_scalar_type(counts.max())), strict=True)
                )
            term = self.term(_pair(known[best]))
            terms = term if terms is None else self.gather(terms, term)
            merit = self.merit(relevant, terms, len(chosen))

    def allowance(self) -> Allowance:
        return {CountByClass: 1, self.tables: self.features}
