"""The tasks that a plan needs of one site, and how many of each. A site refuses all others."""

from collections import Counter

from fedmarker.evaluation.catalog import ASSESSMENTS
from fedmarker.evaluation.performance import Evaluate
from fedmarker.federation.task import Task
from fedmarker.methods.adaptation import ReleaseEffects
from fedmarker.methods.deposit import Discard
from fedmarker.privacy.blocks import CountBlocks
from fedmarker.study.plan import Plan
from fedmarker.study.search import InnerAuc
from fedmarker.study.search_model import SearchModel
from fedmarker.study.survey import Describe
from fedmarker.study.training import TrainInside


def fitting_allowance(plan: Plan, name: str) -> Counter[type[Task]]:
    """All that a model's fits ask of a training site."""
    model, outcomes = plan.models[name], len(plan.outcomes_of(name))
    inner = len(plan.inner_splits(plan.splits())) * (name in plan.nested())
    each_split = Counter({task: most * outcomes for task, most in model.allowance().items()})
    each_split.update(model.shared_allowance())
    allowed = Counter({t: most * (len(plan.splits()) + inner) for t, most in each_split.items()})
    if isinstance(model, SearchModel):
        allowed[InnerAuc] = outcomes * inner * model.search.size
    allowed[ReleaseEffects] = outcomes * bool(model.harmonize and not model.privacy)
    return +allowed


def allowance(plan: Plan, site: str) -> Counter[tuple[str | None, type[Task]]]:
    """By model (None for the study as a whole) and kind of task, for one run."""
    allowed: Counter[tuple[str | None, type[Task]]] = Counter()
    allowed[None, Describe] = allowed[None, Discard] = 1
    outcomes = {name: len(plan.outcomes_of(name)) for name in plan.models}
    if site not in plan.sites.train:
        allowed.update({(name, Evaluate): outcomes[name] for name in plan.models})
    elif len(plan.sites.train) == 1:
        allowed[None, TrainInside] = 1
    else:
        allowed[None, CountBlocks] = len(plan.outcomes) * len(plan.left_out(plan.splits()))
        for name in plan.models:
            allowed.update({(name, t): most for t, most in fitting_allowance(plan, name).items()})
            allowed[name, Evaluate] = outcomes[name] * (len(plan.splits()) > 1)
    for assessment in ASSESSMENTS:
        allowed.update({(None, t): most for t, most in assessment.allowance(plan, site).items()})
    return +allowed
