"""The tasks that a plan needs of one site, and how many of each. A site refuses all others."""

from collections import Counter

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


def allowance(plan: Plan, site: str) -> Counter[tuple[str | None, type[Task]]]:
    """By model (None for the study as a whole) and kind of task, for one run."""
    allowed: Counter[tuple[str | None, type[Task]]] = Counter({(None, Describe): 1})
    outcomes = len(plan.outcomes)
    splits = plan.validation.splits(plan.sites.train)
    if site not in plan.sites.train:
        allowed.update({(name, Evaluate): outcomes for name in plan.models})
    elif len(plan.sites.train) == 1:
        allowed[None, TrainInside] = 1
    else:
        allowed[None, CountBlocks] = outcomes * len(plan.left_out(plan.splits()))
        allowed[None, Discard] = int(bool(plan.networks()))
        for name, model in plan.models.items():
            inner = outcomes * len(plan.inner_splits(plan.splits())) * (name in plan.searches())
            for task, most in model.allowance().items():
                allowed[name, task] = most * (plan.fits + inner)
            if isinstance(model, SearchModel):
                allowed[name, InnerAuc] = inner * model.search.size
            allowed[name, ReleaseEffects] = outcomes * bool(model.harmonize and not model.privacy)
            allowed[name, Evaluate] = outcomes * bool(splits)
    return +allowed
