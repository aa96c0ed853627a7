"""A study file's `validation:`, and the folds and splits that follow from it."""

import hashlib
import hmac
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fedmarker.methods.view import Split
from fedmarker.options import Options, optional, unknown

_DEFAULT_FOLDS = 5
WORDS: dict[str, dict[str, Any]] = {
    "folds": {},
    "leave_one_site_out": {"leave_one_site_out": True},
    "leave_one_out": {"leave_one_out": True},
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
    leave_one_out: bool = optional(False)
    inner_folds: int = optional(_DEFAULT_FOLDS, ge=3, le=20)
    """Without `folds`, those for a search, for tuning and for early stopping."""

    @classmethod
    def from_scalar(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in WORDS:
            raise ValueError(unknown("validation", value, WORDS))
        return dict(WORDS[value]) if isinstance(value, str) else value

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        other = any(map(written.get, ("leave_one_site_out", "leave_one_out", "holdout")))
        return {"folds": None, **written} if other else written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (
            sum(map(bool, (self.folds, self.leave_one_site_out, self.leave_one_out, self.holdout)))
            > 1
        ):
            raise ValueError(
                "give only one of `folds`, `leave_one_site_out`, `leave_one_out` and `holdout`"
            )
        if self.folds and self.inner_folds != _DEFAULT_FOLDS:
            raise ValueError(
                "with `folds`, the inner folds are the other folds. Drop `inner_folds`, or for no "
                "validation write `folds: null`"
            )
        if self.column and not self.folds:
            raise ValueError("`column` goes with `folds`")
        return self

    def splits(self, sites: Sequence[str], patients: Iterable[int] = ()) -> list[Split]:
        """Those of the validation. The final model's is `Split()`."""
        if self.leave_one_out:
            return [Split(patient=row) for row in patients]
        if self.leave_one_site_out:
            return [Split(site=site) for site in sites]
        return [Split(fold=fold) for fold in range(self.folds or bool(self.holdout))]

    def nests_sites(self, sites: Sequence[str]) -> bool:
        """Whether a search's inner loop leaves out sites, as the outer one does."""
        return self.leave_one_site_out and len(sites) > 2

    def inner_parts(self, sites: Sequence[str], outer: Split) -> list[Split]:
        if self.nests_sites(sites):
            return [Split(site=site) for site in sites if site != outer.site]
        return [Split(fold=f) for f in range(self.fold_count(inner=True)) if f != outer.fold]

    def fold_count(self, *, inner: bool) -> int:
        """A holdout is fold 0. Patients who are never held out form folds only for inner use."""
        return self.folds or bool(self.holdout) + (self.inner_folds if inner else 1)

    def assign(
        self, ids: Sequence[str], labels: NDArray[Any], *, seed: int, inner: bool
    ) -> NDArray[np.int64]:
        """Stratified folds for one site. The order of the table's rows does not matter.

        `labels` may have a row for each outcome. The others are balanced within the first.
        """
        labels = np.atleast_2d(labels)
        strata = np.unique(labels, axis=1, return_inverse=True)[1]
        draws = [hashlib.sha256(f"{seed}:{patient}".encode()).hexdigest() for patient in ids]
        order = np.lexsort((np.array(draws), strata))
        held = np.zeros(len(ids), bool)
        for stratum in np.unique(strata):
            rows = order[strata[order] == stratum]
            # Rounding carries over within a class, or many small strata would hold nobody out.
            so_far = (labels[0] == labels[0, rows[0]]) & (strata <= stratum)
            due = round(int(so_far.sum()) * (self.holdout or 0))
            held[rows[: due - held[so_far].sum()]] = True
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
        if self.leave_one_out:
            return "leave-one-out validation"
        if self.holdout:
            return f"a holdout of {self.holdout:.0%} of each training site's patients"
        return f"{self.folds}-fold cross-validation" if self.folds else "no internal validation"
