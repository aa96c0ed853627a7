"""The coordinator's side of a round: calls become requests, and replies become totals."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fedmarker.errors import FedmarkerError
from fedmarker.federation.driver import Driver
from fedmarker.federation.envelope import MAX_TASKS, Reply, Request
from fedmarker.federation.journal import Journal, RoundResult
from fedmarker.federation.lockstep import Call
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.sums import total
from fedmarker.federation.task import SumTask
from fedmarker.federation.transport import Transport
from fedmarker.federation.wire import MAX_MESSAGE_BYTES, MalformedError, decode, encode


def exchange(transport: Transport, requests: Mapping[str, bytes]) -> dict[str, Reply]:
    received, replies = transport.exchange(requests), {}
    for site in requests:
        try:
            replies[site] = decode(received.pop(site), Reply)
        except MalformedError as error:
            raise _garbled(site) from error
    return replies


def _garbled(site: str) -> MalformedError:
    return MalformedError(f"Site {site} sent a reply that does not fit. Check its version.")


@dataclass
class Rounds(Driver):
    transport: Transport
    plan_hash: str
    run: str
    journal: Journal | None = None
    on_round: Callable[[int], None] = lambda _: None
    count: int = 0

    def __call__(self, calls: Sequence[Call]) -> list[Any]:
        self.count += 1
        asked: dict[str, list[int]] = {}
        for index, call in enumerate(calls):
            for site in call.sites:
                asked.setdefault(site, []).append(index)
        encoded = {
            indices: self._request([calls[index] for index in indices])
            for indices in dict.fromkeys(map(tuple, asked.values()))
        }
        digest = "".join(hashlib.sha256(request).hexdigest() for request in encoded.values())
        result = self.journal.recall(self.count, digest) if self.journal else None
        if result is None:
            requests = {site: encoded[tuple(indices)] for site, indices in asked.items()}
            result = _combine(calls, exchange(self.transport, requests), digest)
            if self.journal:
                self.journal.record(self.count, result)
        self.on_round(self.count)
        totals = iter(result.totals)
        answers = {site: iter(own) for site, own in result.answers.items()}
        return [
            next(totals)
            if isinstance(call.task, SumTask)
            else {site: next(answers[site]) for site in call.sites}
            for call in calls
        ]

    def _request(self, calls: Sequence[Call]) -> bytes:
        if len(calls) <= MAX_TASKS:
            tasks = tuple(call.task for call in calls)
            request = Request(plan_hash=self.plan_hash, run=self.run, round=self.count, tasks=tasks)
            if len(content := encode(request, share=True)) <= MAX_MESSAGE_BYTES:
                return content
        raise FedmarkerError(
            f"A round of this study is over the limit of 1 GiB or {MAX_TASKS:,} tasks. "
            "Use fewer models, outcomes or folds."
        )


def _combine(calls: Sequence[Call], replies: Mapping[str, Reply], digest: str) -> RoundResult:
    if codes := {site: reply.refusal for site, reply in replies.items() if reply.refusal}:
        raise SiteRefusedError(codes)
    for site, reply in replies.items():
        summed = [isinstance(call.task, SumTask) for call in calls if site in call.sites]
        sums = len(reply.sums.shapes) if reply.sums else 0
        if (sums, len(reply.answers)) != (summed.count(True), summed.count(False)):
            raise _garbled(site)
    parts = [reply.sums for reply in replies.values() if reply.sums]
    return RoundResult(
        asked=digest,
        totals=tuple(total(parts)) if parts else (),
        answers={site: reply.answers for site, reply in replies.items()},
    )
