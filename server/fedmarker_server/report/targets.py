"""The results by outcome, since the models of one outcome share their tables and axes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from fedmarker.evaluation.comparison.results import Comparators
from fedmarker.study.results import Metrics, OutcomeResults, Results
from fedmarker_server.report.blocks import Block, under

T = TypeVar("T")

EXTERNAL, INTERNAL = "External validation", "Internal validation"
COMBINED = "All sites"
ROLES = {"train": "Training", "validate": EXTERNAL}


def by_cohort(external: T | None, cv: T | None) -> dict[str, T]:
    return {title: own for title, own in ((EXTERNAL, external), (INTERNAL, cv)) if own is not None}


def counted(metrics: Metrics) -> int:
    """The patients behind the AUC."""
    return sum(site.n for site in metrics.sites.values() if site.auc is not None) or metrics.n


@dataclass(frozen=True)
class Target:
    name: str
    words: str
    models: dict[str, OutcomeResults]
    comparators: Comparators
    only: bool
    """Whether the study has no other outcome."""

    @property
    def classes(self) -> list[str]:
        return next(iter(self.models.values())).classes or ["Negative", "Positive"]

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def of(self) -> str:
        """For the end of a caption."""
        return "" if self.only else f", for {self.words}"

    def file(self, topic: str) -> str:
        return topic if self.only else f"{topic} {self.name}"

    def evaluated(self) -> Iterator[tuple[str, str, Metrics]]:
        """Cohort, model and figures, with the strongest evidence first."""
        for cohort in (EXTERNAL, INTERNAL):
            for name, model in self.models.items():
                if metrics := by_cohort(model.external, model.cv).get(cohort):
                    yield cohort, name, metrics


def targets(results: Results) -> list[Target]:
    found: dict[str, dict[str, OutcomeResults]] = {}
    for name, model in results.models.items():
        for outcome, own in model.by_outcome().items():
            found.setdefault(outcome, {})[name] = own
    words = results.record.outcomes if results.record else {}
    return [
        Target(
            name,
            words.get(name) or name or results.outcome,
            found[name],
            results.comparators.get(name, Comparators()),
            len(found) == 1,
        )
        for name in {**words, **found}
        if name in found
    ]


def each_target(results: Results, blocks: Callable[[Target], Iterable[Block]]) -> list[Block]:
    return [
        block
        for target in targets(results)
        for block in under("" if target.only else f"Outcome: {target.words}", blocks(target))
    ]
