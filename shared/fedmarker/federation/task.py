"""Site tasks: named, typed, pure functions of one site's data."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, TypeVar

from numpy.typing import NDArray

from fedmarker.federation.wire import Variant, one_of

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

Sums = tuple[NDArray[Any], ...]


class Task(Variant):
    releases: ClassVar[str]
    """What leaves and over which patients, in words for the steward who approves the plan."""

    @property
    def model(self) -> str | None:
        """The plan's model whose allowance this task draws on."""
        return None


class SumTask(Task):
    """Its reply is arrays that add up over sites. The coordinator is given only their total."""

    @abstractmethod
    def run(self, site: "SiteData") -> Sums: ...


class Answer(Variant):
    """A result of one site's own, which the coordinator sees as it is."""


A = TypeVar("A", bound=Answer)


class SiteTask(Task, Generic[A]):
    @abstractmethod
    def run(self, site: "SiteData") -> A: ...


AnyTask = Annotated[SumTask | SiteTask[Any], one_of(Task)]
AnyAnswer = Annotated[Answer, one_of(Answer)]

Allowance = dict[type[Task], int]
"""The most tasks of each kind that a site answers."""
