"""What is found for one patient and one score."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fedmarker.methods.view import Floats


class Contributions(NamedTuple):
    names: list[str]
    values: Floats
    """The patient's own, before any imputation or scaling."""
    shares: Floats


class Maps(NamedTuple):
    views: NDArray[Any]
    """The network's input: views x channels x (z x) y x x. `cam` and `shap` have its shape."""
    cam: Floats
    shap: Floats
    cam_layer: str
    features: dict[str, NDArray[Any]]
    """By layer: its channels for the middle view, which is the tumour's if there are two."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    score: float
    unit: str
    """Of `total`, `base` and all the shares."""
    total: float
    base: float
    """The background's mean."""
    method: str
    table: Contributions | None = None
    maps: Maps | None = None

    @property
    def scan_share(self) -> float:
        return float(self.maps.shap.sum()) if self.maps else 0.0

    @property
    def table_share(self) -> float:
        return float(self.table.shares.sum()) if self.table else 0.0

    @property
    def error(self) -> float:
        """What sampling leaves unexplained."""
        return self.total - self.base - self.scan_share - self.table_share
