"""The node: a request in, and one reply out through the gate."""

import hashlib
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.wire import MalformedError, decode, encode
from fedmarker.files import file_fault
from fedmarker_client import gate
from fedmarker_client.approvals import Approvals, not_approved
from fedmarker_client.home import SiteHome
from fedmarker_client.offers import consider
from fedmarker_client.open_run import OpenRun
from fedmarker_client.runs import RunState, RunStore

_PASSING = {
    "out_of_memory",
    "no_gpu",
    "no_weights",
    "bad_weights",
    "budget_spent",
    "ledger_damaged",
}
"""Faults of the site's set-up, after which even a private run may resume."""


class Node:
    def __init__(self, home: Path, on_refusal: Callable[[str], None] = lambda _: None) -> None:
        self._home = SiteHome(home)
        self._on_refusal = on_refusal
        self._runs = RunStore(self._home)
        self._open: OpenRun | None = None

    def handle(self, content: bytes) -> bytes:
        """A repeated request gets the reply that was stored for it. Only a failed log raises."""
        request = None
        try:
            request = decode(content, Request)
            event, reply = self._respond(request, hashlib.sha256(content).digest())
        except LocalError as error:
            event, reply = self._refuse(error.code, str(error))
        except MalformedError as error:
            event, reply = self._refuse("malformed", str(error)[:2000])
        except FedmarkerError as error:
            event, reply = self._refuse("stopped", str(error))
        except OSError as error:
            event, reply = self._refuse("stopped", file_fault(error))
        except Exception:
            event, reply = self._refuse("internal_error", traceback.format_exc())
        return gate.release(self._home, request, reply, event=event)

    def _respond(self, request: Request, context: bytes) -> tuple[str, bytes]:
        if request.offer:
            self._open = None
            return "offer", encode(consider(self._home, request, request.offer))
        if not Approvals(self._home).is_approved(request.plan_hash):
            raise not_approved(request.plan_hash)
        state = self._runs.state(request.run)
        if state and state.request == context.hex():
            return "resent", self._runs.reply(request.run)

        if not self._open or self._open.key != (request.plan_hash, request.run):
            self._open = None  # frees the last run's patients first
            self._open = OpenRun(self._home, request.plan_hash, request.run)
        if not state:
            self._runs.abandon(request.plan_hash)
            state = RunState(plan_hash=request.plan_hash, cohort=self._open.cohort)
        if (state.plan_hash, state.cohort) != (request.plan_hash, self._open.cohort):
            raise LocalError("run_outdated", "This run began on other patients or another plan.")
        if state.ended:
            raise LocalError("run_ended", "A round of this private run failed, which ends it.")
        if state.abandoned:
            raise LocalError("run_abandoned", "A later run or a withdrawal ended this run.")
        if request.round <= state.round:
            raise LocalError("stale_round", f"Round {request.round} of this run is over.")
        spent = self._open.admission.admit(request.tasks, Counter(state.spent))
        try:
            reply = self._open.answer(request, context)
        except Exception as error:
            # Whether a round fails can depend on patients, and retries are not counted.
            passing = isinstance(error, OSError) or getattr(error, "code", None) in _PASSING
            if self._open.is_private and not passing:
                ended = state.model_copy(update={"ended": True, "request": ""})
                self._runs.save(request.run, ended, b"")
                self._runs.files(request.run).discard()
            raise
        done = {"round": request.round, "request": context.hex(), "spent": dict(spent)}
        self._runs.save(request.run, state.model_copy(update=done), reply)
        return "sent", reply

    def _refuse(self, code: str, details: str) -> tuple[str, bytes]:
        self._home.note(code, details)
        self._on_refusal(code)
        return f"refused:{code}", encode(Reply(refusal=code))
