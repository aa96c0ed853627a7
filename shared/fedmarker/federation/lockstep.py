"""Many sequential methods, one message per round.

A method is a coroutine that awaits `Federation`. `together` advances several of them one step at a
time and joins what they ask into one round, so folds, outcomes and models add no rounds. There is
no event loop and no thread: the order of calls is the same in every run.
"""

from collections.abc import Callable, Coroutine, Generator, Iterable, Sequence
from dataclasses import dataclass
from types import coroutine
from typing import Any, TypeVar

from fedmarker.federation.task import A, SiteTask, Sums, SumTask

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    task: SumTask | SiteTask[Any]
    sites: tuple[str, ...]


Round = Callable[[Sequence[Call]], list[Any]]
"""Answers each call: with the total of a `SumTask`, or each site's answer to a `SiteTask`."""


@coroutine
def _ask(calls: list[Call]) -> Generator[list[Call], list[Any], list[Any]]:
    return (yield calls)


@dataclass(frozen=True)
class Federation:
    """The sites that a method asks."""

    sites: tuple[str, ...]

    async def sum(self, task: SumTask) -> Sums:
        total: Sums = (await _ask([Call(task, self.sites)]))[0]
        return total

    async def each(self, task: SiteTask[A]) -> dict[str, A]:
        answers: dict[str, A] = (await _ask([Call(task, self.sites)]))[0]
        return answers


async def together(methods: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run methods in lockstep and return their results in order."""
    started = list(methods)
    results: dict[int, T] = {}
    pending: dict[int, Any] = dict.fromkeys(range(len(started)))
    try:
        while True:
            asked: dict[int, list[Call]] = {}
            for index, answers in pending.items():
                try:
                    asked[index] = started[index].send(answers)
                except StopIteration as stop:
                    results[index] = stop.value
            if not asked:
                return [results[index] for index in range(len(started))]
            replies = iter(await _ask([call for calls in asked.values() for call in calls]))
            pending = {index: [next(replies) for _ in calls] for index, calls in asked.items()}
    finally:
        for method in started:
            method.close()


def drive(method: Coroutine[Any, Any, T], answer: Round) -> T:
    """Run a method to its end, one round at a time."""
    answers = None
    while True:
        try:
            calls = method.send(answers)
        except StopIteration as stop:
            result: T = stop.value
            return result
        answers = answer(calls)
