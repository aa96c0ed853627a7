"""Sites' cells of one column, put together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedmarker.evaluation.baseline.cells import Cell
from fedmarker.evaluation.baseline.results import Summary
from fedmarker.methods.view import Floats


def _values(cell: Cell) -> Floats:
    """A site with few different numbers gives their counts."""
    if cell.groups:
        return cell.groups.scores()[:, 0]
    return np.repeat([float(level) for level in cell.counts], list(cell.counts.values()) or 0)


@dataclass(frozen=True)
class Sample:
    sites: Mapping[str, Sequence[Cell]]
    """A site that gave nothing has no cell."""

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for own in self.sites.values() for cell in own]

    @cached_property
    def lacks(self) -> list[str]:
        sites = self.sites.items()
        return [site for site, own in sites if not own or any(cell.withheld for cell in own)]

    @cached_property
    def counts(self) -> Counter[str]:
        return sum((Counter(cell.counts) for cell in self.cells), Counter())

    @cached_property
    def values(self) -> Floats:
        """Each patient's group mean. Their number and mean are the patients' own."""
        return np.concatenate([np.empty(0), *map(_values, self.cells)])

    @cached_property
    def approximate(self) -> bool:
        return any(cell.groups and cell.groups.sizes.max() > 1 for cell in self.cells)

    @cached_property
    def squares(self) -> float:
        """Exact: what the group means lose of each cell's spread is put back."""
        grouped = (cell for cell in self.cells if cell.groups)
        lost = sum(cell.squares - _squares(_values(cell)) for cell in grouped)
        return max(_squares(self.values) + lost, 0)

    def without(self, sites: Sequence[str]) -> "Sample":
        return Sample({site: () if site in sites else own for site, own in self.sites.items()})

    def summary(self, levels: Sequence[str] | None) -> Summary | None:
        """`levels` is None for numbers."""
        if not self.cells:
            return None
        summary = Summary(
            n=self.counts.total() if levels is not None else len(self.values),
            missing=sum(cell.missing for cell in self.cells),
            withheld=sum(cell.withheld for cell in self.cells),
            lacks=self.lacks,
        )
        if levels is not None:
            shown = {level for cell in self.cells for level in cell.counts}
            summary.counts = {
                level: self.counts[level] if level in shown or not summary.withheld else None
                for level in levels
            }
        elif summary.n:
            low, median, high = np.quantile(self.values, [0.25, 0.5, 0.75]).tolist()
            summary.mean, summary.quartiles = float(self.values.mean()), (low, median, high)
            summary.sd = (self.squares / (summary.n - 1)) ** 0.5 if summary.n > 1 else None
            summary.approximate = self.approximate
        return summary


def _squares(values: Floats) -> float:
    return float(np.square(values - values.mean()).sum()) if len(values) else 0
