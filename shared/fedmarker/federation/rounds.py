"""The coordinator's side of a round: calls become requests, and replies become totals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.lockstep import Call
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.task import Sums, SumTask
from fedmarker.federation.transport import Transport
from fedmarker.federation.wire import MalformedError, decode, encode


@dataclass
class Rounds:
    transport: Transport
    plan_hash: str
    run: str
    on_round: Callable[[], None] = lambda: None
    count: int = 0

    def __call__(self, calls: Sequence[Call]) -> list[Any]:
        self.count += 1
        replies = self._exchange(calls)
        sums = {site: iter(reply.sums) for site, reply in replies.items()}
        answers = {site: iter(reply.answers) for site, reply in replies.items()}
        self.on_round()
        return [
            _total([next(sums[site]) for site in call.sites])
            if isinstance(call.task, SumTask)
            else {site: next(answers[site]) for site in call.sites}
            for call in calls
        ]

    def _exchange(self, calls: Sequence[Call]) -> dict[str, Reply]:
        asked: dict[str, tuple[int, ...]] = {}
        for index, call in enumerate(calls):
            for site in call.sites:
                asked[site] = (*asked.get(site, ()), index)
        requests = {
            indices: encode(self._request([calls[index] for index in indices]))
            for indices in set(asked.values())
        }
        received = self.transport.exchange({site: requests[asked[site]] for site in asked})
        replies = {site: decode(received[site], Reply) for site in asked}
        if codes := {site: reply.refusal for site, reply in replies.items() if reply.refusal}:
            raise SiteRefusedError(codes)
        for site, reply in replies.items():
            summed = sum(isinstance(calls[index].task, SumTask) for index in asked[site])
            if (len(reply.sums), len(reply.answers)) != (summed, len(asked[site]) - summed):
                raise MalformedError(f"Site {site} did not answer each task once.")
        return replies

    def _request(self, calls: Sequence[Call]) -> Request:
        tasks = tuple(call.task for call in calls)
        return Request(plan_hash=self.plan_hash, run=self.run, round=self.count, tasks=tasks)


def _total(parts: Sequence[Sums]) -> Sums:
    return tuple(sum(arrays[1:], arrays[0]) for arrays in zip(*parts, strict=True))
