"""Several sites' patients as one site's, each keeping their batch and their fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fedmarker.methods.view import Floats, Split
from fedmarker.study.frame_cache import FrameCache
from fedmarker.study.patients import Patients
from fedmarker.study.site_data import SiteData
from fedmarker.tables.table import PatientTable

_NAME = "pooled"


class _PooledTable(PatientTable):
    """Each table reads its own cells, as they may differ in their decimal mark."""

    def __init__(self, tables: Sequence[PatientTable]) -> None:
        self._tables = tables
        self.columns = tuple(filter(self.find, tables[0].columns))

    def __len__(self) -> int:
        return sum(map(len, self._tables))

    def find(self, name: str) -> str | None:
        spellings = [table.find(name) for table in self._tables]
        return spellings[0] if all(spellings) else None

    def cells(self, column: str) -> list[str]:
        return [cell for table in self._tables for cell in table.cells(column)]

    def kind(self, column: str) -> Literal["number", "text", "empty"]:
        kinds = {table.kind(column) for table in self._tables}
        return "text" if "text" in kinds else "number" if "number" in kinds else "empty"

    def numbers(self, column: str, *, thousands: bool = True) -> Floats:
        return np.concatenate([own.numbers(column, thousands=thousands) for own in self._tables])

    def parse_numbers(self, column: str) -> tuple[Floats, dict[int, str]]:
        return self.numbers(column), {}


@dataclass(frozen=True)
class _PooledPatients(Patients):
    sources: Sequence[Patients] = ()

    def batches(self, column: str | None) -> NDArray[np.str_]:
        return np.concatenate([own.batches(column) for own in self.sources])


class PooledSite(SiteData):
    """To a method it is a lone training site."""

    def __init__(self, sites: Sequence[SiteData]) -> None:
        first, sources = sites[0], [site.patients for site in sites]
        lone = first.plan.sites.model_copy(update={"train": (_NAME,), "validate_": ()})
        self.plan = first.plan.model_copy(update={"sites": lone})
        extracted = {
            part: [array for own in sources for array in own.extracted[part]]
            for part in first.patients.extracted
        }
        table, device = _PooledTable([own.table for own in sources]), first.patients.device
        self.patients = _PooledPatients(_NAME, table, extracted, {}, device, sources=sources)
        self.store, self.name, self.trains = first.store, _NAME, True
        self.labels = {key: np.concatenate([s.labels[key] for s in sites]) for key in first.labels}
        self.labelled = np.concatenate([site.labelled for site in sites])
        self.folds = np.concatenate([site.folds for site in sites])
        self._frames = FrameCache()
        self._sites = sites

    def held_out(self, split: Split) -> NDArray[np.bool_]:
        return np.concatenate([site.held_out(split) for site in self._sites])
