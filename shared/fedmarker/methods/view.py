"""How a task names the matrix that it works on: inputs, training patients and fitted steps.

A task carries its whole view, so a site keeps no state between rounds and can restart at any time.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmarker.features.report_terms import Report
from fedmarker.features.sources import Source
from fedmarker.federation.task import A, SiteTask, SumTask
from fedmarker.federation.wire import Array, Message, Shared, Variant, one_of
from fedmarker.options import optional

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

Floats = NDArray[np.float64]


class Column(NamedTuple):
    name: str
    role: Literal["image", "number", "level", "covariate"]
    sparse: bool = False
    """Most patients have the same value, so a sum over the others may be of very few."""


class TableColumns(Message):
    numbers: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """Text columns, each with the levels that get a one-hot column."""
    bounds: dict[str, tuple[float, float]] = {}  # noqa: RUF012

    def level_names(self) -> list[str]:
        return [f"{name}={level}" for name, levels in self.categories.items() for level in levels]


class Layout(Message):
    """The columns of a model's input matrix, the same at every site."""

    source: Source | None = None
    """What is taken from the scan."""
    inputs: TableColumns = TableColumns()
    covariates: TableColumns = TableColumns()
    batch: str | None = None
    """The column that splits a site into scanners."""
    report: Report | None = optional()

    def columns(self) -> tuple[Column, ...]:
        image = self.source.names if self.source else ()
        covariates = [*self.covariates.numbers, *self.covariates.level_names()]
        return (
            *(Column(name, "image") for name in image),
            *(Column(name, "number") for name in self.inputs.numbers),
            *(Column(name, "level") for name in self.inputs.level_names()),
            *(Column(name, "number") for name in (self.report.names() if self.report else ())),
            *(Column(name, "covariate") for name in covariates),
        )

    def table_columns(self) -> list[str]:
        groups = (self.inputs, self.covariates)
        return [name for group in groups for name in (*group.numbers, *group.categories)]


@dataclass(frozen=True)
class Crops:
    """A network's inputs, and where it is to run."""

    patients: Sequence[NDArray[np.float16]]
    """Each one's views."""
    device: str

    def __getitem__(self, rows: NDArray[np.bool_]) -> Self:
        return replace(self, patients=list(compress(self.patients, rows)))


@dataclass(frozen=True)
class Frame:
    """One site's patients, a row each. It never leaves the site."""

    values: Floats
    batches: NDArray[np.str_]
    labels: NDArray[np.int8]
    """The class, from 0, or -1 where the outcome is not known."""
    folds: NDArray[np.int64]
    training: NDArray[np.bool_]
    weights: Floats
    """How much each row counts in a classifier's loss."""
    real: NDArray[np.bool_]
    """False for a row that SMOTE made."""
    crops: Crops | None = None

    @classmethod
    def unlabelled(
        cls, values: Floats, batches: NDArray[np.str_], crops: Crops | None = None
    ) -> Self:
        unknown, nobody = np.full(len(values), -1), np.zeros(len(values), bool)
        return cls(
            values,
            batches,
            unknown.astype(np.int8),
            unknown,
            nobody,
            np.ones(len(values)),
            ~nobody,
            crops,
        )

    def take(self, rows: NDArray[Any]) -> "Frame":
        return Frame(**{name: part[rows] for name, part in vars(self).items() if part is not None})

    def after(self, step: "Step") -> "Frame":
        return replace(self, values=step.apply(self))

    def after_each(self, step: "Step") -> "Frame":
        """The step sees one patient at a time, so that none can change another's row."""
        parts = (part for name, part in vars(self).items() if name != "crops")
        alone = (Frame(*row) for row in zip(*(part[:, None] for part in parts), strict=True))
        return replace(self, values=np.array([step.apply(patient).ravel() for patient in alone]))


class Step(Variant):
    """A fitted transformation. A model's last gives the positive class's score, or each class's."""

    reads_crops: ClassVar[bool] = False

    @abstractmethod
    def apply(self, frame: Frame) -> Floats: ...


AnyStep = Annotated[Step, one_of(Step)]


class Deposited(Step):
    """Stands for a step that the sites already hold."""

    kind = "deposited"
    digest: str = Field(pattern="^[0-9a-f]{64}$")

    def apply(self, frame: Frame) -> Floats:
        raise TypeError("A deposited step is applied by the site that holds it.")


class Split(Message):
    """The patients whom a fit must not see: a fold at every site, a site, a patient, or nobody.

    A search's inner fits leave out a fold or site more.
    """

    fold: int | None = None
    site: str | None = None
    patient: int | None = optional()
    """A row of the lone training site."""
    second_fold: int | None = optional()
    second_site: str | None = optional()

    def joined(self, other: "Split") -> "Split":
        """The same whichever way round, so that one fit serves both."""
        folds = sorted({self.fold, other.fold} - {None}, key=lambda fold: fold or 0)
        sites = sorted({self.site, other.site} - {None}, key=str)
        places = dict(zip(("fold", "second_fold"), folds, strict=False))
        names = dict(zip(("site", "second_site"), sites, strict=False))
        return self.model_copy(update=places | names)

    def with_all_folds(self) -> "Split":
        return self.model_copy(update={"fold": None, "second_fold": None})


class Balance(Message):
    """How a classifier's training patients are evened out between the classes."""

    factors: Array
    """How many times each class is to count."""
    neighbours: int | None = Field(None, ge=1)
    """With it, the rows are added by SMOTE; without, patients are weighted."""


class Feed(Message):
    """Columns that another view gives, such as another model's scores."""

    names: tuple[str, ...]
    whole: Shared["View"]
    parts: tuple[Shared["View"], ...] = ()
    """Fits that each hold out some of `whole`'s training patients, and give those their values."""


class View(Message):
    model: str
    outcome: str
    layout: Shared[Layout]
    split: Split = Split()
    steps: tuple[Shared[AnyStep], ...] = ()
    classes: int = optional(2)
    balance: Balance | None = optional()
    feeds: tuple[Feed, ...] = optional(())
    """Their columns come before the layout's."""

    def with_steps(self, *steps: Step) -> Self:
        return self.model_copy(update={"steps": steps})

    def with_feeding(self) -> Iterator["View"]:
        """This view, and all those that feed it."""
        yield self
        for feed in self.feeds:
            yield from feed.whole.with_feeding()

    def for_new_patients(self, change: Callable[["View"], "View"]) -> "View":
        """With `change` made to it and to those that feed it, whose parts are dropped."""
        feeds = (Feed(names=f.names, whole=f.whole.for_new_patients(change)) for f in self.feeds)
        return change(self).model_copy(update={"feeds": tuple(feeds)})


class FittingSum(SumTask):
    """A sum over a view's training patients. It is handed no other patient, so it cannot leak."""

    view: Shared[View]

    @property
    def model(self) -> str:
        return self.view.model

    def run(self, site: "SiteData") -> tuple[NDArray[Any], ...]:
        return self.over(site.training(self.view))

    @abstractmethod
    def over(self, frame: Frame) -> tuple[NDArray[Any], ...]: ...


class FittingTask(SiteTask[A]):
    """Like a `FittingSum`, but each site's own answer leaves, unmasked."""

    view: Shared[View]

    @property
    def model(self) -> str:
        return self.view.model

    def run(self, site: "SiteData") -> A:
        return self.over(site.training(self.view), site)

    @abstractmethod
    def over(self, frame: Frame, site: "SiteData") -> A: ...
