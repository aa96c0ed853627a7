"""What follows the models' own evaluation: one more part of the results, from the sites."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from fedmarker.federation.lockstep import Federation
from fedmarker.federation.task import Allowance

if TYPE_CHECKING:
    from fedmarker.evaluation.baseline.release import Detail
    from fedmarker.methods.view import Layout
    from fedmarker.study.model_file import ModelFile
    from fedmarker.study.plan import Plan
    from fedmarker.study.results import Results

Cohort = Literal["cv", "external"]


@dataclass(frozen=True)
class Study:
    results: "Results"
    models: dict[str, "ModelFile"]
    layouts: dict[str, tuple["Layout", ...]]
    baseline_detail: "Detail" = "classes"
    """The least that any training site allowed."""


class Assessment(ABC):
    """Its tasks belong to no one model, and read all that they can from the approved plan."""

    @abstractmethod
    def allowance(self, plan: "Plan", site: str) -> Allowance:
        """The most that one run asks of this site."""

    @abstractmethod
    async def assess(self, plan: "Plan", study: Study) -> None:
        """Fills in its part of `study.results`. All assessments run in lockstep."""


def cohorts(plan: "Plan") -> dict[Cohort, Federation]:
    """The sites that hold `HeldOut` scores."""
    validated = len(plan.splits((0,))) > 1
    sites: dict[Cohort, tuple[str, ...]] = {
        "cv": plan.sites.train if validated else (),
        "external": plan.sites.validate_,
    }
    return {cohort: Federation(own) for cohort, own in sites.items() if own}


def holds_scores(plan: "Plan", site: str) -> bool:
    return any(site in federation.sites for federation in cohorts(plan).values())
