"""The information selectors. They differ in how they weigh a column against those chosen."""

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.filters.information import Forward, Pair, relevance
from fedmarker.methods.filters.levels import CountByClass, CountPairs, CountPairsByClass
from fedmarker.methods.filters.ranking import Univariate
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Floats


class Mim(Univariate):
    """Mutual information maximisation."""

    title = "MIM"

    async def scores(self, fit: Fit) -> Floats:
        return await relevance(fit)

    def allowance(self) -> Allowance:
        return {CountByClass: 1}


class Mifs(Forward):
    """Mutual information feature selection."""

    title = "MIFS"
    tables = CountPairs
    beta: float = Field(0.5, ge=0, le=100)

    def term(self, pair: Pair) -> Floats:
        return self.beta * pair.shared

    def describe(self) -> str:
        return f"{super().describe()} (beta {self.beta:g})"


class Mrmr(Forward):
    """Minimum redundancy, maximum relevance (Peng, Long and Ding 2005)."""

    title = "mRMR"
    tables = CountPairs

    async def fit(self, fit: Fit) -> Fit:
        return fit if len(fit.columns) <= self.features else await super().fit(fit)

    def term(self, pair: Pair) -> Floats:
        return pair.shared

    def merit(self, relevance: Floats, terms: Floats, chosen: int) -> Floats:
        return relevance - terms / chosen


class Cife(Forward):
    """Conditional infomax feature extraction."""

    title = "CIFE"
    tables = CountPairsByClass

    def term(self, pair: Pair) -> Floats:
        return pair.shared - pair.shared_within_class


class Cmim(Cife):
    """Conditional mutual information maximisation: only the most redundant pair counts."""

    title = "CMIM"
    gather = np.maximum


class Icap(Cife):
    """Interaction capping: a pair can count against a column, but never for it."""

    title = "ICAP"

    def term(self, pair: Pair) -> Floats:
        return np.maximum(super().term(pair), 0)


class Jmi(Forward):
    """Joint mutual information."""

    title = "JMI"
    tables = CountPairsByClass

    def term(self, pair: Pair) -> Floats:
        return pair.joint_relevance

    def merit(self, relevance: Floats, terms: Floats, chosen: int) -> Floats:
        return terms / chosen


class Disr(Jmi):
    """Double input symmetrical relevance."""

    title = "DISR"

    def term(self, pair: Pair) -> Floats:
        return pair.joint_relevance / pair.joint_entropy
