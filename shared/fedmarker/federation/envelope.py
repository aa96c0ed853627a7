"""What one round carries to a site and back."""

from fedmarker.federation.task import AnyAnswer, AnyTask
from fedmarker.federation.wire import Array, Message


class Request(Message):
    plan_hash: str
    run: str
    round: int
    tasks: tuple[AnyTask, ...]


class Reply(Message):
    sums: tuple[tuple[Array, ...], ...] = ()
    """One entry for each `SumTask` of the request, in order."""
    answers: tuple[AnyAnswer, ...] = ()
    """One entry for each `SiteTask`."""
    refusal: str | None = None
    """A code in place of all of them. The details stay in the site's own log."""
