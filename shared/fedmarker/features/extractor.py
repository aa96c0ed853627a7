"""One way to turn a case into an array that can be cached. This module loads no engine."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from fedmarker.imaging.case import CaseFiles
from fedmarker.options import Options

if TYPE_CHECKING:
    from fedmarker.imaging.reading import Case


def _read_scan(files: CaseFiles) -> "Case":
    from fedmarker.imaging.reading import read_case

    return read_case(files)


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """`read` and `compute` run in threads, a case at a time, and may raise CaseError."""

    read: Callable[[CaseFiles], Any] = _read_scan
    compute: Callable[[Any], Any]
    finish: Callable[[Sequence[Any]], Sequence[NDArray[Any]]] | None = None
    """Turns what many cases computed into their arrays, as one batch."""

    def arrays(self, computed: Sequence[Any]) -> Sequence[NDArray[Any]]:
        return self.finish(computed) if self.finish and computed else computed


class Extractor(Options):
    @abstractmethod
    def names(self) -> list[str]:
        """Of the features, in order."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Equal wherever the same files give the same array. It names a folder of the cache."""

    @abstractmethod
    def describe(self) -> str: ...

    def margin_mm(self) -> tuple[float, float]:
        """How far beyond the ROI it reads: across the axial slices, and within them."""
        return math.inf, math.inf

    @abstractmethod
    def load(self, device: str) -> Extraction:
        """Call it in the main thread, where Ctrl-C can interrupt a compiler."""
