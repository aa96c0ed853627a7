"""A study file's `validation:`, and the folds and splits that follow from it."""

import hashlib
import hmac
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fedmarker.methods.view import Split
from fedmarker.options import Options, unknown

_DEFAULT_FOLDS = 5
_WORDS: dict[str, dict[str, Any]] = {
    "folds": {},
    "leave_one_site_out": {"leave_one_site_out": True},
    "holdout": {"holdout": 0.3},
    "none": {"folds": None},
}


class Validation(Options):
    folds: int | None = Field(_DEFAULT_FOLDS, ge=2, le=20)
    leave_one_site_out: bool = False
    holdout: float | None = Field(None, gt=0, lt=1)
    """The share of each site's patients that is held out."""
    column: str | None = None
    """A column that gives each patient's fold, from 1 to `folds`."""

    @classmethod
    def from_scalar(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in _WORDS:
            raise ValueError(unknown("validation", value, _WORDS))
        return dict(_WORDS[value]) if isinstance(value, str) else value

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        other = written.get("leave_one_site_out") or written.get("holdout")
        return {"folds": None, **written} if other else written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.folds, self.leave_one_site_out, self.holdout))) > 1:
            raise ValueError("give only one of `folds`, `leave_one_site_out` and `holdout`")
        if self.column and not self.folds:
            raise ValueError("`column` goes with `folds`")
        return self

    def splits(self, sites: Sequence[str]) -> list[Split]:
        """Those of the validation. The final model's is `Split()`."""
        if self.leave_one_site_out:
            return [Split(site=site) for site in sites]
        return [Split(fold=fold) for fold in range(self.folds or bool(self.holdout))]

    def fold_count(self, *, inner: bool) -> int:
        """A holdout is fold 0. Patients who are never held out form folds only for inner use."""
        return self.folds or bool(self.holdout) + (_DEFAULT_FOLDS if inner else 1)

    def assign(
        self, ids: Sequence[str], strata: NDArray[Any], *, seed: int, inner: bool
    ) -> NDArray[np.int64]:
        """Stratified folds for one site. The order of the table's rows does not matter."""
        draws = [hashlib.sha256(f"{seed}:{patient}".encode()).hexdigest() for patient in ids]
        order = np.lexsort((np.array(draws), strata))
        held = np.zeros(len(ids), bool)
        for stratum in np.unique(strata):
            rows = order[strata[order] == stratum]
            held[rows[: round(len(rows) * (self.holdout or 0))]] = True
        first = int(bool(self.holdout))
        rest = order[~held[order]]
        folds = np.zeros(len(ids), np.int64)
        folds[rest] = first + np.arange(len(rest)) % (self.fold_count(inner=inner) - first)
        return folds

    def assign_apart(self, ids: Sequence[str], *, seed: int, inner: bool) -> NDArray[np.int64]:
        """Folds for DP, from each id alone: no patient's presence or outcome moves another."""
        hashes = (hmac.digest(str(seed).encode(), patient.encode(), "sha256") for patient in ids)
        draws = np.array([int.from_bytes(digest[:6]) / 2**48 for digest in hashes])
        held, first = self.holdout or 0.0, int(bool(self.holdout))
        rest = np.floor((draws - held) / (1 - held) * (self.fold_count(inner=inner) - first))
        return np.where(draws < held, 0, first + rest).astype(np.int64)

    def describe(self) -> str:
        if self.leave_one_site_out:
            return "leave-one-site-out validation"
        if self.holdout:
            return f"a holdout of {self.holdout:.0%} of each training site's patients"
        return f"{self.folds}-fold cross-validation" if self.folds else "no internal validation"
