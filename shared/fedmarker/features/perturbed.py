"""An extractor's features of a case, and of the same case under each perturbation."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.extractor import Extraction, Extractor

if TYPE_CHECKING:
    from fedmarker.imaging.perturbations import Patch
    from fedmarker.imaging.reading import Case

Perturbation = Literal["slice_spacing", "rotation", "roi"]

AMOUNTS: dict[Perturbation, tuple[float, ...]] = {
    "slice_spacing": (1, 2, 3, 5),
    "rotation": (0, -30, -15, 15, 30),
    "roi": (0, 1, -1),
}
"""In millimetres or degrees. Each amount is one rater of the ICC."""
_VERSION = 1


class Perturbed(Extractor):
    """Features are NaN where a variant has none, as when a shrunk ROI vanishes."""

    of: Extractor
    perturbations: tuple[Perturbation, ...]

    def names(self) -> list[str]:
        variants = (f"{kind}_{amount}" for kind in self.perturbations for amount in AMOUNTS[kind])
        return [f"{variant}_{name}" for variant in variants for name in self.of.names()]

    def raters(self, kind: Perturbation) -> slice:
        """Its place among the variants."""
        before = self.perturbations[: self.perturbations.index(kind)]
        first = sum(len(AMOUNTS[other]) for other in before)
        return slice(first, first + len(AMOUNTS[kind]))

    def fingerprint(self) -> str:
        settings = f"{_VERSION} {self.of.fingerprint()} {self.perturbations}"
        return hashlib.sha256(settings.encode()).hexdigest()[:16]

    def describe(self) -> str:
        return f"{self.of.describe()} under perturbations"

    def load(self, device: str) -> Extraction:
        from fedmarker.imaging.perturbations import Patch

        inner, missing = self.of.load(device), np.full(len(self.of.names()), np.nan)

        def attempt(patch: "Patch | None") -> Any:
            with suppress(CaseError):
                return inner.compute(patch.case()) if patch else None

        def compute(case: "Case") -> list[Any]:
            patch = Patch.around(case, self.of.margin_mm())
            plain = attempt(patch)
            variants = (_vary(patch, kind, a) for kind in self.perturbations for a in AMOUNTS[kind])
            return [plain if variant is patch else attempt(variant) for variant in variants]

        def finish(cases: Sequence[list[Any]]) -> list[NDArray[Any]]:
            distinct = {id(each): each for own in cases for each in own if each is not None}
            arrays = dict(zip(distinct, inner.arrays(list(distinct.values())), strict=True))
            return [
                np.concatenate([arrays.get(id(each), missing) for each in own]) for own in cases
            ]

        return Extraction(read=inner.read, compute=compute, finish=finish)


def _vary(patch: "Patch", kind: Perturbation, amount: float) -> "Patch | None":
    if kind == "slice_spacing":
        # A scan that cannot be made thicker would agree with itself, and so says nothing.
        return patch.thickened(amount) if patch.can_thicken(max(AMOUNTS[kind])) else None
    if not amount:
        return patch
    return patch.turned(amount) if kind == "rotation" else patch.outlined(amount)
