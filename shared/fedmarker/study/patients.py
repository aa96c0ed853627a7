"""One site's usable patients, and the input matrix that a layout asks of them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.extractor import Extractor
from fedmarker.features.sources import Part, Source
from fedmarker.methods.view import Crops, Floats, Frame, Layout, TableColumns
from fedmarker.privacy.levels import level_of
from fedmarker.tables.table import PatientTable

Extracted = Mapping[Part, Sequence[NDArray[Any]]]
"""Each patient's features or crops. They are empty where one lacks a part that is not needed."""


def image_frame(
    source: Source | None,
    extracted: Extracted,
    batches: NDArray[np.str_],
    device: str,
    columns: Sequence[Floats] = (),
) -> Frame:
    parts = source.feature_parts() if source else []
    features = [stacked(part.extractor, extracted[part]) for part in parts]
    cut = source.crop_part() if source else None
    crops = Crops(extracted[cut], device) if cut else None
    values = np.column_stack([np.empty((len(batches), 0)), *features, *columns])
    return Frame.unlabelled(values, batches, crops)


def stacked(extractor: Extractor, arrays: Sequence[NDArray[Any]]) -> Floats:
    """A row for each patient, of NaN where their array is empty."""
    rows = np.full((len(arrays), len(extractor.names())), np.nan)
    for row, array in zip(rows, arrays, strict=True):
        row[: len(array)] = array
    return rows


@dataclass(frozen=True)
class Patients:
    site: str
    table: PatientTable
    extracted: Extracted
    excluded: Mapping[str, CaseError]
    """By patient id. They are not in `table`."""
    device: str
    unrated: Mapping[str, CaseError] = field(default_factory=dict)
    """Patients whose repeat scan, or other part that is not needed, could not be used."""

    def levels(self, column: str) -> NDArray[np.str_]:
        """Each patient's text, without regard to letter case. Empty where it is missing."""
        texts = self.table.texts(column)
        levels = {text: level_of(text) for text in set(texts)}
        return np.array([levels[text] for text in texts], np.str_)

    def batches(self, column: str | None) -> NDArray[np.str_]:
        if column is None:
            return np.full(len(self.table), self.site)
        return np.array([f"{self.site}/{level}" for level in self.levels(column)], np.str_)

    def frame(self, layout: Layout, unused: Container[str] = ()) -> Frame:
        """Unlabelled, and with nobody to train on. Columns in `unused` are not read."""
        columns = self._columns(layout.inputs, unused)
        if layout.report:
            columns.append(layout.report.counts(self.table.texts(layout.report.column)))
        columns += self._columns(layout.covariates, unused)
        batches = self.batches(layout.batch)
        return image_frame(layout.source, self.extracted, batches, self.device, columns)

    def _columns(self, columns: TableColumns, unused: Container[str]) -> list[Floats]:
        blank = np.zeros(len(self.table))
        numbers = [
            blank if name in unused else self._numbers(name, columns.bounds.get(name))
            for name in columns.numbers
        ]
        one_hots = []
        for name, levels in columns.categories.items():
            own = blank.astype(np.str_) if name in unused else self.levels(name)
            one_hots.append((own[:, None] == np.array(levels, np.str_)).astype(np.float64))
        return [*numbers, *one_hots]

    def _numbers(self, name: str, bounds: tuple[float, float] | None) -> Floats:
        if bounds is None:
            return self.table.numbers(name)
        # One patient's cell must not change how another's is read, or no bound would hold.
        return self.table.numbers(name, thousands=False).clip(*bounds)
