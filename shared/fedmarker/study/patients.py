"""One site's usable patients, and the input matrix that a layout asks of them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.sets import feature_names
from fedmarker.features.sources import Source
from fedmarker.imaging.crop import Crop
from fedmarker.methods.view import Crops, Floats, Frame, Layout, TableColumns
from fedmarker.privacy.levels import level_of
from fedmarker.tables.table import PatientTable


def image_frame(
    source: Source | None,
    extracted: Sequence[NDArray[Any]],
    batches: NDArray[np.str_],
    device: str,
    columns: Sequence[Floats] = (),
) -> Frame:
    width = len(feature_names(source)) if isinstance(source, str) else 0
    features = np.reshape(extracted if width else [], (len(batches), width))
    crops = Crops(extracted, device) if isinstance(source, Crop) else None
    return Frame.unlabelled(np.column_stack([features, *columns]), batches, crops)


@dataclass(frozen=True)
class Patients:
    site: str
    table: PatientTable
    extracted: Mapping[Source, Sequence[NDArray[Any]]]
    """Features or crops, for each row of `table`."""
    excluded: Mapping[str, CaseError]
    """By patient id. They are not in `table`."""
    device: str

    def levels(self, column: str) -> NDArray[np.str_]:
        """Each patient's text, without regard to letter case. Empty where it is missing."""
        return np.array([level_of(text) for text in self.table.texts(column)], np.str_)

    def batches(self, column: str | None) -> NDArray[np.str_]:
        if column is None:
            return np.full(len(self.table), self.site)
        return np.array([f"{self.site}/{level}" for level in self.levels(column)], np.str_)

    def frame(self, layout: Layout, unused: Container[str] = ()) -> Frame:
        """Unlabelled, and with nobody to train on. Columns in `unused` are not read."""
        columns = [*self._columns(layout.inputs, unused), *self._columns(layout.covariates, unused)]
        image = self.extracted[layout.source] if layout.source else []
        return image_frame(layout.source, image, self.batches(layout.batch), self.device, columns)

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
