"""Sites that have their tables, and random numbers in place of all that comes from scans."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.features.perturbed import Perturbed
from fedmarker.features.sources import Part
from fedmarker.imaging.crop import Crop
from fedmarker.methods.view import Feed, Floats
from fedmarker.study.patients import Patients
from fedmarker.study.plan import Plan
from fedmarker.study.site_data import SiteData
from fedmarker.study.site_store import SiteStore
from fedmarker.tables.table import PatientTable

MAX_PATIENTS = 300
"""Of a site, in a dry run. Few sums grow with the patients."""
_FACTORS = 10


def marker_columns(marked: NDArray[Any], width: int, rng: np.random.Generator) -> Floats:
    """Correlated columns, as image features are, that tell something of who is marked."""
    factors = rng.normal(size=(len(marked), _FACTORS))
    factors[:, 0] += 1.5 * marked
    loadings = np.random.default_rng(width).normal(size=(_FACTORS, width))
    values: Floats = factors @ loadings + rng.normal(size=(len(marked), width))
    return values


class StandIn(SiteData):
    def __init__(self, plan: Plan, name: str, table: PatientTable, folder: Path) -> None:
        patients = Patients(name, table, {}, {}, "cpu")
        super().__init__(plan, patients, SiteStore(folder, folder), charge=lambda _: 1.0)

    def for_dry_run(self) -> "StandIn":
        """With features, and with few enough patients."""
        table = self.patients.table
        rows = np.sort(self._rng().permutation(len(table))[:MAX_PATIENTS]).tolist()
        few = StandIn(self.plan, self.name, table.take(rows), self.store.scratch)
        extracted = {part: list(few._features(part)) for part in self.plan.parts()}
        few.patients = replace(few.patients, extracted=extracted)
        return few

    def _features(self, part: Part) -> Floats:
        if isinstance(extractor := part.extractor, Crop):
            return np.empty((len(self.folds), 0))
        original = extractor.of if isinstance(extractor, Perturbed) else extractor
        width = len(original.names())
        values = np.tile(self._columns(width), len(extractor.names()) // width)
        # Another phase or variant of a scan gives nearly the same features.
        return values + self._rng(part.phase or "").normal(scale=0.5, size=values.shape)

    def _values(self, feed: Feed) -> Floats:
        return self._columns(len(feed.names))

    def _columns(self, width: int) -> Floats:
        return marker_columns(self.labels[self.plan.outcomes[0].key] > 0, width, self._rng())

    def _rng(self, purpose: str = "") -> np.random.Generator:
        return np.random.default_rng(list(f"{self.name}/{purpose}".encode()))


def stand_ins(plan: Plan, tables: Mapping[str, PatientTable], folder: Path) -> dict[str, StandIn]:
    return {
        name: StandIn(plan, name, table, folder / str(place))
        for place, (name, table) in enumerate(tables.items())
    }
