"""One site's usable patients, and the input matrix that a layout asks of them."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.sets import FeatureSet
from fedmarker.methods.view import Floats, Frame, Layout, TableColumns
from fedmarker.privacy.levels import level_of
from fedmarker.tables.table import PatientTable


@dataclass(frozen=True)
class Patients:
    site: str
    table: PatientTable
    features: Mapping[FeatureSet, Floats]
    """A row for each row of `table`."""
    excluded: Mapping[str, CaseError]
    """By patient id. They are not in `table`."""

    def levels(self, column: str) -> NDArray[np.str_]:
        """Each patient's text, without regard to letter case. Empty where it is missing."""
        return np.array([level_of(text) for text in self.table.texts(column)], np.str_)

    def batches(self, column: str | None) -> NDArray[np.str_]:
        if column is None:
            return np.full(len(self.table), self.site)
        return np.array([f"{self.site}/{level}" for level in self.levels(column)], np.str_)

    def frame(self, layout: Layout, unused: Container[str] = ()) -> Frame:
        """Unlabelled, and with nobody to train on. Columns in `unused` are not read."""
        image = [self.features[layout.radiomics]] if layout.radiomics else []
        columns = [
            *image,
            *self._columns(layout.inputs, unused),
            *self._columns(layout.covariates, unused),
        ]
        return Frame.unlabelled(np.column_stack(columns), self.batches(layout.batch))

    def _columns(self, columns: TableColumns, unused: Container[str]) -> list[Floats]:
        blank = np.zeros(len(self.table))
        numbers = {n: blank if n in unused else self.table.numbers(n) for n in columns.numbers}
        for name, bounds in columns.bounds.items():
            numbers[name] = numbers[name].clip(*bounds)
        one_hots = []
        for name, levels in columns.categories.items():
            own = blank.astype(np.str_) if name in unused else self.levels(name)
            one_hots.append((own[:, None] == np.array(levels, np.str_)).astype(np.float64))
        return [*numbers.values(), *one_hots]
