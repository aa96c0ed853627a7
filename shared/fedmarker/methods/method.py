"""What every method is: options from the plan, and a way to take a fit one step further."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.federation.lockstep import Federation
from fedmarker.federation.task import Allowance, Task
from fedmarker.federation.wire import Array
from fedmarker.methods.view import Column, Deposited, Floats, Frame, Split, Step, View
from fedmarker.options import Options
from fedmarker.privacy.settings import Privacy
from fedmarker.study.results import Findings, TrainingCurve


class Keep(Step):
    kind = "keep"
    columns: Array

    def apply(self, frame: Frame) -> Floats:
        values: Floats = frame.values[:, self.columns]
        return values


@dataclass(frozen=True)
class Fit:
    """One model being fitted on one split, as the coordinator knows it."""

    federation: Federation
    view: View
    columns: tuple[Column, ...]
    blocks: NDArray[np.int64]
    """Patients by fold and class, over all sites."""
    class_counts: NDArray[Any]
    """Training patients of each class, over all sites, as weighted or resampled."""
    inner_folds: tuple[int, ...]
    min_cell: int
    dropped: dict[str, str] = field(default_factory=dict)
    deposits: dict[str, Step] = field(default_factory=dict)
    curve: TrainingCurve | None = None
    findings: Findings = field(default_factory=Findings)
    memo: dict[Any, Any] = field(default_factory=dict)
    """Shared by all fits that branch from one. Key an entry by the view's `content_key`."""

    @property
    def patients(self) -> int:
        return int(self.class_counts.sum() + 1e-6)

    @property
    def shares(self) -> tuple[float, ...]:
        return tuple((self.class_counts / self.class_counts.sum()).tolist())

    @property
    def real_counts(self) -> NDArray[np.int64]:
        """`class_counts` before any weighting or resampling."""
        counts: NDArray[np.int64] = self.blocks[list(self.inner_folds)].sum(axis=0)
        return counts

    def then(self, step: Step) -> Self:
        return replace(self, view=self.view.with_steps(*self.view.steps, step))

    def found(self, **findings: Any) -> Self:
        return replace(self, findings=self.findings.model_copy(update=findings))

    def standalone(self) -> View:
        """Its view as a model file holds it, with each deposited step in full."""

        def filled(view: View) -> View:
            steps = (self.deposits[s.digest] if isinstance(s, Deposited) else s for s in view.steps)
            return view.model_copy(update={"steps": tuple(steps), "balance": None})

        return self.view.for_new_patients(filled)

    def require(self, columns: Sized) -> None:
        """A fold may end up with none, and then scores everyone alike. The final model may not."""
        if not len(columns) and self.view.split == Split():
            reasons = "; ".join(sorted(set(self.dropped.values()))) or "none was selected"
            raise LocalError(
                "no_inputs",
                f"Model {self.view.model} has no input left ({reasons}). "
                "Give it other inputs, a weaker penalty or a milder filter.",
            )

    def keep(self, columns: Sequence[int] | NDArray[Any]) -> Self:
        self.require(columns)
        kept = replace(self, columns=tuple(self.columns[index] for index in columns))
        return kept.then(Keep(columns=np.asarray(columns, np.int32)))

    def drop(self, unusable: NDArray[np.bool_], reason: str) -> Self:
        if not unusable.any():
            return self
        named = {self.columns[index].name: reason for index in np.flatnonzero(unusable)}
        return replace(self, dropped=self.dropped | named).keep(np.flatnonzero(~unusable))


class Method(Options):
    @property
    def uses_inner_folds(self) -> bool:
        return False

    def private(self, privacy: Privacy) -> "Method | None":
        """The same method on noised sums alone, if there is one."""
        return None

    @abstractmethod
    async def fit(self, fit: Fit) -> Fit: ...

    @abstractmethod
    def allowance(self) -> Allowance:
        """The most that one fit asks of a site."""

    @abstractmethod
    def describe(self) -> str: ...


def total_allowance(methods: Iterable[Method]) -> Counter[type[Task]]:
    return sum((Counter(method.allowance()) for method in methods), Counter[type[Task]]())
