"""Answer a method's rounds in this process, and count them and their bytes."""

from collections.abc import Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.lockstep import Call, drive
from fedmarker.federation.sums import pack, total
from fedmarker.federation.task import SumTask
from fedmarker.federation.wire import encode
from fedmarker.privacy.fixed_point import LIMBS
from fedmarker.study.site_data import SiteData

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    """Bytes are of one site. Adding two puts one after the other."""

    rounds: float = 0
    up: float = 0
    down: float = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.rounds + other.rounds, self.up + other.up, self.down + other.down)

    def side_by_side(self, copies: float) -> "Usage":
        return Usage(self.rounds, self.up * copies, self.down * copies)


def in_lockstep(usages: Iterable[Usage]) -> Usage:
    each = list(usages)
    whole = sum(each, Usage())
    return Usage(max((usage.rounds for usage in each), default=0), whole.up, whole.down)


def metered(method: Coroutine[Any, Any, T], sites: Mapping[str, SiteData]) -> tuple[T, Usage]:
    """The bytes are those of the site with the most patients."""
    largest = max(sites.values(), key=lambda site: site.labelled.sum())
    usage = Usage()

    def answer(calls: Sequence[Call]) -> list[Any]:
        nonlocal usage
        replies = [{name: call.task.run(sites[name]) for name in call.sites} for call in calls]
        summed = [isinstance(call.task, SumTask) for call in calls]
        own = [
            (is_sum, each.get(largest.name)) for is_sum, each in zip(summed, replies, strict=True)
        ]
        sums = pack([reply for is_sum, reply in own if is_sum and reply])
        answers = tuple(reply for is_sum, reply in own if reply and not is_sum)
        masks = (LIMBS - 1) * sums.float64.nbytes * largest.plan.masked
        tasks = tuple(call.task for call in calls)
        request = Request(plan_hash="0" * 64, run="0" * 32, tasks=tasks)
        up = len(encode(Reply(sums=sums, answers=answers))) + masks
        usage += Usage(1, up, len(encode(request, share=True)))
        return [
            total([pack([part]) for part in each.values()])[0] if is_sum else each
            for is_sum, each in zip(summed, replies, strict=True)
        ]

    return drive(method, answer), usage
