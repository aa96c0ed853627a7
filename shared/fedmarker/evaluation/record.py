"""What a report needs from the plan and the fitted models. No site is asked."""

from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING

from fedmarker.evaluation.assessment import Assessment, Study
from fedmarker.evaluation.nomogram import nomogram
from fedmarker.evaluation.record_results import Record
from fedmarker.features.radiomic import Radiomics
from fedmarker.federation.task import Allowance

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan

_LIBRARIES = ("flwr", "numpy", "scipy", "scikit-learn", "SimpleITK", "torch", "monai", "opacus")


class Recording(Assessment):
    def allowance(self, plan: "Plan", site: str) -> Allowance:
        return {}

    async def assess(self, plan: "Plan", study: Study) -> None:
        study.results.record = Record(
            seed=plan.seed,
            outcomes={outcome.key: outcome.describe() for outcome in plan.outcomes},
            inputs={name: model.describe_inputs() for name, model in plan.models.items()},
            radiomics=_radiomics(plan),
            scans=bool(plan.parts()),
            libraries=_versions(),
        )
        for name, file in study.models.items():
            outcomes = study.results.models[name].by_outcome()
            for predictor in file.predictors:
                if found := outcomes.get(predictor.view.outcome):
                    found.nomogram = nomogram(predictor)


def _radiomics(plan: "Plan") -> list[str]:
    used = dict.fromkeys(part.extractor for model in plan.models.values() for part in model.parts())
    return [each.describe_in_full() for each in used if isinstance(each, Radiomics)]


@cache
def _versions() -> dict[str, str]:
    return {"Python": python_version()} | {name: version(name) for name in _LIBRARIES}
