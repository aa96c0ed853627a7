"""Take a study from its offer to its outputs, or on from where it stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from fedmarker import __version__
from fedmarker.console import note, progress
from fedmarker.errors import FedmarkerError
from fedmarker.evaluation.assessment import Study
from fedmarker.federation.envelope import Offer, Reply, Request
from fedmarker.federation.journal import Journal
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.rounds import Rounds, exchange
from fedmarker.federation.transport import Transport
from fedmarker.federation.wire import encode
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker.study.results import Results
from fedmarker.study.saved_files import check_apart
from fedmarker_server.outputs import summary, write_outputs

_AWAITING_STEWARD = {"not_approved", "cohort_changed"}
_LONGEST_PAUSE_S = 60


@dataclass(frozen=True)
class Event:
    phase: Literal["approval", "running", "finished"]
    round: int = 0
    waiting: tuple[str, ...] = ()


def journal_of(plan: Plan, out: Path) -> Journal:
    return Journal(out / ".unfinished" / plan.hash)


@contextmanager
def sole_writer(out: Path) -> Iterator[None]:
    """Keep other runs out of the folder. Its holder may enter again."""
    lock = FileLock(out / ".unfinished" / "lock", blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout as error:
        raise FedmarkerError(
            f"Another run is writing to {out}. Wait for it, or give another folder as --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def require_weights(plan: Plan) -> None:
    """Raises unless this machine has the pretrained weights of its networks and extractors."""
    for model in plan.networks().values():
        model.network.require_weights()
    for part in plan.parts():
        part.extractor.fingerprint()


def conduct_study(
    plan: Plan,
    transport: Transport,
    out: Path,
    *,
    deadline_s: float,
    restart: bool = False,
    observe: Callable[[Event], None] = lambda _: None,
    synthetic: bool = False,
    finish: Callable[[Study], None] = lambda _: None,
) -> Results:
    """`deadline_s` is how long the stewards have to approve. `finish` may add to the results."""
    check_apart(plan, out)
    require_weights(plan)
    with sole_writer(out):
        journal = journal_of(plan, out)
        if restart:
            journal.close()
        run = journal.open()
        await_approvals(plan, transport, run, deadline_s=deadline_s, observe=observe)
        with progress("Rounds") as advance:

            def on_round(number: int) -> None:
                advance()
                observe(Event("running", number))

            observe(Event("running"))
            rounds = Rounds(transport, plan.hash, run, journal, on_round)
            study = run_study(plan, rounds, synthetic=synthetic)
        finish(study)
        write_outputs(study, out)
        journal.close()
    observe(Event("finished", rounds.count))
    print(summary(study.results, out))
    return study.results


def await_approvals(
    plan: Plan,
    transport: Transport,
    run: str,
    *,
    deadline_s: float,
    observe: Callable[[Event], None] = lambda _: None,
) -> None:
    def offer(sites: tuple[str, ...], peers: dict[str, str] | None) -> dict[str, Reply]:
        terms = Offer(version=__version__, plan=plan.model_dump_json(), peers=peers)
        request = encode(Request(plan_hash=plan.hash, run=run, offer=terms))
        replies = exchange(transport, dict.fromkeys(sites, request))
        codes = {site: reply.refusal for site, reply in replies.items() if reply.refusal}
        if final := {site: code for site, code in codes.items() if code not in _AWAITING_STEWARD}:
            raise SiteRefusedError(final)
        return replies

    keys = offer(plan.sites.train, None) if plan.masked else {}
    peers = {site: reply.key for site, reply in keys.items() if reply.key}
    started, waiting, announced = time.monotonic(), plan.sites.all, ""
    while waiting := tuple(site for site, r in offer(waiting, peers).items() if r.refusal):
        observe(Event("approval", waiting=waiting))
        news = f"Plan {plan.hash[:16]} awaits `fedmarker site approve` at: {', '.join(waiting)}."
        waited = time.monotonic() - started
        if waited > deadline_s:
            raise FedmarkerError(f"{news} Run the same command again to go on waiting.")
        if news != announced:
            note(announced := news)
        time.sleep(min(max(0.5, waited / 10), _LONGEST_PAUSE_S))
