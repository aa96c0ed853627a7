"""A model's scores of the patients whom it did not see. They stay at the site, for one run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.evaluation.auc import Stratum
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import View

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

Shares = tuple[float, ...]
"""Each class's share of a fit's training patients. Of two, the second is the threshold."""


class HeldOut(Message):
    rows: Array
    """Their places in the site's table, ascending. They are the same for every model."""
    scores: Array
    """A column for the positive class, or one for each class."""
    called: Array
    """The class whose score most exceeds its share of the training patients."""
    labels: Array
    """-1 where the outcome is not known."""
    splits: Array
    """Scores are ranked only among those who have the same number here."""

    @classmethod
    def score(cls, site: "SiteData", views: Sequence[View], shares: Sequence[Shares]) -> Self:
        parts = []
        for number, (view, own) in enumerate(zip(views, shares, strict=True)):
            held = site.held_out(view.split)
            scores = site.scores(view, held).values
            called = scores[:, 0] >= own[1] if len(own) == 2 else (scores / own).argmax(axis=1)
            # Patients who were left out alone can only be compared across splits.
            splits = np.full(len(scores), number if view.split.patient is None else 0)
            parts.append((np.flatnonzero(held), scores, called.astype(np.int8), splits))
        rows, scores, called, splits = map(np.concatenate, zip(*parts, strict=True))
        if not np.isfinite(scores).all():
            raise LocalError(
                "non_finite",
                f"A score of model {views[0].model} is not a number. Check the table for extreme "
                "values.",
            )
        labels = site.labels[views[0].outcome][rows]
        whole = cls(rows=rows, scores=scores, called=called, labels=labels, splits=splits)
        return whole.take(np.argsort(rows))

    @classmethod
    def load(cls, site: "SiteData", model: str, outcome: str) -> Self:
        """Once the model has been evaluated here."""
        return site.store.recall((model, outcome), cls)

    def save(self, site: "SiteData", model: str, outcome: str) -> None:
        site.store.remember((model, outcome), self)

    def take(self, places: NDArray[Any]) -> Self:
        return type(self)(**{name: part[places] for name, part in self})

    def known(self) -> Self:
        return self.take(self.labels >= 0)

    def strata(self) -> list[Stratum]:
        """Of those whose outcome is known."""
        known = self.known()
        parts = (known.splits == number for number in np.unique(known.splits))
        return [Stratum(known.scores[own], known.labels[own]) for own in parts]
