"""Batches' own ComBat parameters: a training site's go into the model, a new site keeps its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fedmarker.federation.lockstep import Federation
from fedmarker.federation.task import Answer, SiteTask
from fedmarker.federation.wire import digest
from fedmarker.methods.batch_effect import BatchEffect
from fedmarker.methods.combat import Harmonize
from fedmarker.methods.view import View

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData


class BatchEffects(Answer):
    kind = "batch_effects"
    effects: dict[str, BatchEffect]


def split_at_combat(view: View) -> tuple[View, Harmonize] | None:
    """The view that ComBat works on, and ComBat's step. None if the model has none."""
    for index, step in enumerate(view.steps):
        if isinstance(step, Harmonize):
            return view.with_steps(*view.steps[:index]), step
    return None


def _updated(view: View, **fields: object) -> View:
    return view.with_steps(
        *(s.model_copy(update=fields) if isinstance(s, Harmonize) else s for s in view.steps)
    )


def without_adaptation(view: View) -> View | None:
    """None if the model adapts to no site anyway."""
    if not any(map(split_at_combat, view.with_feeding())):
        return None
    return view.for_new_patients(lambda own: _updated(own, adapt=False))


def with_effects(view: View, effects: Mapping[str, BatchEffect]) -> View:
    parts = split_at_combat(view)
    return _updated(view, known={**effects, **parts[1].known}) if parts else view


def _own_effects(site: "SiteData", view: View) -> BatchEffects:
    parts = split_at_combat(view)
    return BatchEffects(effects=parts[1].effects(site.frame(parts[0])) if parts else {})


class ReleaseEffects(SiteTask[BatchEffects]):
    kind = "release_effects"
    releases = (
        "For the final model, this site's own ComBat shift and scale of each feature: close to its "
        "mean and SD over the site's, or the scanner's, training patients."
    )
    view: View

    @property
    def model(self) -> str:
        return self.view.model

    def run(self, site: "SiteData") -> BatchEffects:
        # A site that gave no patient to this model must not release the effect it would adapt to.
        trained = site.frame(self.view.with_steps()).training.any()
        return _own_effects(site, self.view) if trained else BatchEffects(effects={})


async def gather_effects(federation: Federation, view: View) -> View:
    """The final model, knowing its training batches."""
    parts = split_at_combat(view)
    if not parts or parts[1].known:  # a private fit has them already, from noised sums
        return view
    sites = await federation.each(ReleaseEffects(view=view))
    return with_effects(view, {k: v for site in sites.values() for k, v in site.effects.items()})


def adaptation_name(view: View) -> str:
    return f"{digest(view)}.combat"


def keep_adaptation(site: "SiteData", view: View) -> None:
    """Under the names by which `predict` looks for them, which are the model file's."""
    saved = site.plan.saved().get(view.model)
    in_file = saved.as_in_file(view, site.plan.outcomes) if saved else view
    for own, named in zip(view.with_feeding(), in_file.with_feeding(), strict=True):
        if split_at_combat(own):
            site.store.keep(adaptation_name(named), _own_effects(site, own))
