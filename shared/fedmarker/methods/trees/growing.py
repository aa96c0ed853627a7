"""The one task by which a site grows trees, and what all ensembles share.

A library chooses the splits. The site prunes them to its own `min_cell`, and only then values the
leaves, so nothing that a library computed over fewer patients can leave.
"""

import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmarker.federation.task import Answer
from fedmarker.methods.classifier import Classifier, outputs
from fedmarker.methods.method import Fit
from fedmarker.methods.trees.model import Codes, Part, Trees, gridded
from fedmarker.methods.view import FittingTask, Floats, Frame
from fedmarker.options import named

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

Nodes = NDArray[np.int64]
"""A library's tree, as `walks.prune` takes it."""

_GROWERS: dict[str, type["Grower"]] = {}


@dataclass(frozen=True)
class Sample:
    """One site's training rows."""

    codes: Codes
    frame: Frame
    classes: int
    min_cell: int
    share: float
    """Of all sites' training rows."""
    seed: int
    margins: Floats
    """What the model so far gives each row."""

    @property
    def targets(self) -> Floats:
        """1 under a row's class. Of two classes, only the positive one has a column."""
        return np.eye(self.classes)[self.frame.labels, -outputs(self.classes) :]

    def leaf_size(self, pooled: int) -> int:
        return max(self.min_cell, ceil(pooled * self.share))

    def pruned(
        self, nodes: Nodes, terms: Floats, drawn: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[Any], Codes, NDArray[np.int64], Floats]:
        from fedmarker.methods.trees.walks import prune

        counted = self.frame.real if drawn is None else self.frame.real & drawn
        return prune(nodes, self.codes, counted, self.min_cell, terms)


class Grower(Classifier):
    random_state: int = Field(0, ge=0, lt=2**31)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _GROWERS[cls.__name__] = cls

    @abstractmethod
    def grow(self, sample: Sample, count: int) -> Sequence[Part]:
        """At a site with at least `min_cell` patients: trees that stand for the whole cohort's."""

    async def averaged(self, fit: Fit, count: int, so_far: Trees | None = None) -> list[Part]:
        return [trees.part(share) for trees, share in await self.grown(fit, count, so_far)]

    async def grown(
        self, fit: Fit, count: int, so_far: Trees | None = None
    ) -> list[tuple[Trees, float]]:
        """The trees of each site that grew any, with its share of those sites' rows."""
        rows = float(fit.class_counts.sum())
        task = GrowTrees(view=fit.view, grower=self, count=count, rows=rows, so_far=so_far)
        answers = await fit.federation.each(task)
        grown = [answers[site] for site in sorted(answers)]
        shares = sum(own.share for own in grown)
        return [(own.trees, own.share / shares) for own in grown if own.trees]


class Grown(Answer):
    kind = "grown_trees"
    trees: Trees | None = None
    share: float = Field(0.0, ge=0, le=1)


class GrowTrees(FittingTask[Grown]):
    kind = "grow_trees"
    releases = (
        "Unmasked, this site's share of the training rows, and trees grown on them: splits on a "
        "fixed public grid, and for each leaf a value from at least min_cell patients."
    )
    grower: Annotated[Grower, named("classifier", _GROWERS)]
    count: int = Field(ge=1, le=2000)
    rows: float = Field(gt=0)
    so_far: Trees | None = None

    def over(self, frame: Frame, site: "SiteData") -> Grown:
        if frame.real.sum() < site.plan.min_cell:
            return Grown()
        codes, seed, share = gridded(frame.values), self.grower.random_state, 1.0
        if len(site.plan.sites.train) > 1:
            done = len(self.so_far.columns) if self.so_far else 0
            seed = zlib.crc32(f"{seed}/{site.name}/{done}".encode()) >> 1
            share = min(1.0, float(frame.weights.sum()) / self.rows)
        margins = np.zeros((len(codes), outputs(self.view.classes)))
        if self.so_far:
            margins += self.so_far.total(codes)
        sample = Sample(codes, frame, self.view.classes, site.plan.min_cell, share, seed, margins)
        parts = self.grower.grow(sample, self.count)
        return Grown(trees=Trees.of(parts), share=share) if parts else Grown()
