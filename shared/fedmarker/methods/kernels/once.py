"""Work that several fits need in the same round, asked of the sites by only the first."""

from collections.abc import Awaitable, Callable, Generator, Hashable
from types import coroutine
from typing import Any, TypeVar

from fedmarker.methods.method import Fit

T = TypeVar("T")


@coroutine
def _next_round() -> Generator[list[Any], Any, None]:
    yield []


async def once(fit: Fit, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
    """`compute` must give a result, or else end the study."""
    if key not in fit.memo:
        fit.memo[key] = None
        fit.memo[key] = await compute()
    while fit.memo[key] is None:
        await _next_round()
    result: T = fit.memo[key]
    return result


def steps_key(fit: Fit) -> Hashable:
    """Cheaper than the view's `content_key`, as branches share their steps."""
    view = fit.view
    return (view.outcome, view.split, *((step.kind, step.content_key) for step in view.steps))
