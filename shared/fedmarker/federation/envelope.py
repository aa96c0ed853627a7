"""What one round carries to a site and back."""

from typing import Annotated

from pydantic import Field, StringConstraints

from fedmarker.federation.sums import PackedSums
from fedmarker.federation.task import AnyAnswer, AnyTask
from fedmarker.federation.wire import Message
from fedmarker.options import MAX_SETTINGS_BYTES

MAX_TASKS = 100_000

Hex64 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]
RunId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


class Offer(Message):
    """A plan put to a site for approval."""

    version: str = Field(max_length=100)
    plan: str = Field(max_length=2 * MAX_SETTINGS_BYTES)
    """As JSON."""
    peers: dict[str, Hex64] | None
    """The public keys of the sites whose sums are masked together. None asks for this site's."""


class Request(Message):
    plan_hash: Hex64
    run: RunId
    round: int = Field(0, ge=0, lt=2**63)
    tasks: tuple[AnyTask, ...] = Field((), max_length=MAX_TASKS)
    offer: Offer | None = None


class Reply(Message):
    sums: PackedSums | None = None
    """Of the request's `SumTask`s, in order."""
    answers: tuple[AnyAnswer, ...] = ()
    """One for each `SiteTask`."""
    key: Hex64 | None = None
    refusal: Annotated[str, StringConstraints(pattern="^[a-z_]{1,40}$")] | None = None
    """A code in place of all else. The details stay in the site's own log."""
