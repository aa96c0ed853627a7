"""What one run of a private model costs a training site. It follows from the plan alone."""

from typing import NamedTuple

from fedmarker.methods.noised import NoisedSum
from fedmarker.networks.tasks import TrainLocally
from fedmarker.privacy.accounting import calibrate
from fedmarker.privacy.settings import Mechanism
from fedmarker.study.allowance import fitting_allowance
from fedmarker.study.plan import Plan
from fedmarker.study.results import PrivacyStatement


class Cost(NamedTuple):
    noise: float
    """The model's noise multiplier."""
    mechanisms: list[Mechanism]
    """Of all its fits."""


def cost_of(plan: Plan, name: str) -> Cost:
    """Every fit is counted as if it saw every patient, as the allowance would let it."""
    model, privacy = plan.models[name], plan.private_models()[name]

    def mechanisms(noise: float) -> list[Mechanism]:
        each = (
            (task.mechanism(model, noise), most)
            for task, most in fitting_allowance(plan, name).items()
            if issubclass(task, NoisedSum | TrainLocally)
        )
        return [one._replace(steps=one.steps * most) for one, most in each]

    noise = calibrate(mechanisms, privacy.epsilon, privacy.delta)
    return Cost(noise, mechanisms(noise))


def outside_epsilon(plan: Plan) -> list[str]:
    """What a study with a private model releases without noise."""
    named = plan.evaluation.baseline or ()
    subgroups = plan.evaluation.subgroups
    plain = [name for name in plan.models if name not in plan.private_models()]
    return [
        "Counts of patients: included, excluded by cause, and by class and fold.",
        "Evaluation metrics: AUCs, confusion matrices, curves, at training and validation sites.",
        *([f"Counts and AUCs in the subgroups of: {', '.join(subgroups)}."] * bool(subgroups)),
        "The names and kinds of the columns, and the code with which a site refuses.",
        *([f"The baseline table's counts and means of: {', '.join(named)}."] * bool(named)),
        *(["Survival tables and tests, by predicted group."] * bool(plan.survivals())),
        *(["The AUC of the tumour's volume alone."] * bool(plain and plan.volume_part())),
        *([f"All that is released for models without privacy: {', '.join(plain)}."] * bool(plain)),
    ]


def statement(plan: Plan, name: str) -> PrivacyStatement | None:
    if not (privacy := plan.models[name].privacy):
        return None
    fits = len(plan.splits()) * (1 if name in plan.networks() else len(plan.outcomes_of(name)))
    return PrivacyStatement(
        epsilon=privacy.epsilon, delta=privacy.delta, fits=fits, outside=outside_epsilon(plan)
    )
