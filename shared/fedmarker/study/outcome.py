"""What a study predicts: an entry of its `outcomes:`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from types import MappingProxyType
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from fedmarker.options import Options, optional
from fedmarker.study.names import Name, check_distinct
from fedmarker.tables.labels import binary_labels, class_labels, graded_labels
from fedmarker.tables.table import PatientTable

MAX_CLASSES = 20

Labels = dict[str, NDArray[np.int8]]
"""By outcome."""


class Outcome(Options):
    shorthand = "column"
    column: Name | None = None
    name: Name | None = None
    positive: str | None = None
    negative: str | None = None
    at_least: float | None = None
    classes: tuple[Name, ...] = optional((), max_length=MAX_CLASSES)
    cuts: tuple[float, ...] = optional((), max_length=MAX_CLASSES - 1)
    """Each starts a class: `[1, 50]` gives below 1, from 1 to below 50, and from 50."""
    among: Name | None = optional()
    """An earlier outcome. This one is known only for its positive patients."""
    joint: tuple[Name, Name] | None = optional()
    """Two earlier outcomes, whose four combinations are the classes."""

    @property
    def key(self) -> str:
        return self.name or self.column or "_".join(self.joint or ())

    @property
    def class_names(self) -> tuple[str, ...]:
        if self.joint:
            first, second = self.joint
            return tuple(f"{first}{a} {second}{b}" for a in "-+" for b in "-+")
        if self.cuts:
            cuts = [str(cut).removesuffix(".0") for cut in self.cuts]
            middle = (f"{low} to <{high}" for low, high in pairwise(cuts))
            return (f"<{cuts[0]}", *middle, f"≥{cuts[-1]}")
        return self.classes or ("negative", "positive")

    def labels(
        self, table: PatientTable, earlier: Mapping[str, NDArray[np.int8]] = MappingProxyType({})
    ) -> NDArray[np.int8]:
        """Each patient's place in `class_names`, or -1 where it is not known."""
        if self.joint:
            first, second = (earlier[key] for key in self.joint)
            return np.where((first >= 0) & (second >= 0), 2 * first + second, -1).astype(np.int8)
        if not self.among:
            return self._read_labels(table)
        labels, rows = np.full(len(table), -1, np.int8), np.flatnonzero(earlier[self.among] == 1)
        labels[rows] = self._read_labels(table.take(rows.tolist()))
        return labels

    def _read_labels(self, table: PatientTable) -> NDArray[np.int8]:
        assert self.column
        if self.classes:
            return class_labels(table, self.column, self.classes)
        if self.cuts:
            return graded_labels(table, self.column, self.cuts)
        return binary_labels(
            table,
            self.column,
            positive=self.positive,
            negative=self.negative,
            at_least=self.at_least,
        )

    def describe(self) -> str:
        if self.joint:
            return f"the joint status of {' and '.join(self.joint)}"
        return self._describe_column() + (f", among {self.among} positives" if self.among else "")

    def _describe_column(self) -> str:
        if len(self.class_names) > 2:
            return f"{self.column} ({', '.join(self.class_names)})"
        if self.at_least is not None:
            return f"{self.column} ≥ {self.at_least:g}"
        return f"{self.column} = {self.positive}" if self.positive else f"{self.column}"

    @model_validator(mode="after")
    def _check(self) -> Self:
        ways = (self.positive or self.negative, self.at_least is not None, self.classes, self.cuts)
        if bool(self.joint) == bool(self.column) or (self.joint and (any(ways) or self.among)):
            raise ValueError("give the outcome's `column`, or `joint` alone")
        if sum(map(bool, ways)) > 1:
            raise ValueError(
                "give one of `at_least`, `positive` and `negative`, `classes` and `cuts`"
            )
        if len(self.classes) in (1, 2) or len(self.cuts) == 1:
            raise ValueError("for two classes, write `positive` and `negative`, or `at_least`")
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("write `cuts` in rising order")
        check_distinct("class", list(self.classes))
        check_distinct("outcome", list(self.joint or ()))
        return self


def read_labels(outcomes: Sequence[Outcome], table: PatientTable) -> Labels:
    labels: Labels = {}
    for outcome in outcomes:
        labels[outcome.key] = outcome.labels(table, labels)
    return labels


def check_outcomes(outcomes: Sequence[Outcome]) -> None:
    check_distinct("outcome", [outcome.key for outcome in outcomes])
    for place, outcome in enumerate(outcomes):
        binary = [each.key for each in outcomes[:place] if len(each.class_names) == 2]
        for key in filter(None, (outcome.among, *(outcome.joint or ()))):
            if key not in binary:
                raise ValueError(
                    f"outcome {outcome.key} refers to {key!r}. Name a binary outcome that is "
                    "listed before it"
                )
