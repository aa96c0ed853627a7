"""Rounds that outlast restarts of any site, of the service and of its SuperLink.

Flower hands a request out once, and forgets all when it restarts. So whenever a request may be
lost, the Flower run is dropped with all its messages, and a new one asks the sites that have not
answered. A site keeps its last reply, so asking again costs it no work.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import httpx

from fedmarker.daemon import announce
from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import LinkError, connect
from fedmarker_server.flower.run import open_run, stop_all_runs
from fedmarker_server.flower.transport import OFFLINE, FlowerTransport, SiteError
from fedmarker_server.service.attendance import LOOK_S, RESUME, Attendance
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.live import Presence, progress_notice

LOSSES_TOLERATED = 5
"""Within one round. Past this and the deadline, asking again is not going to help."""


class RegroupError(Exception):
    """A site has arrived, left or reconnected since the requests went out."""


@dataclass(frozen=True)
class Loopback:
    client: httpx.Client


class ServiceTransport:
    def __init__(self, home: CoordinatorHome, deadline_s: float) -> None:
        self.attendance = Attendance(home, deadline_s)
        self.pending: tuple[str, ...] = ()
        """The sites that the current round still waits for."""
        self.on_round: Callable[[float], None] = lambda seconds: None
        self._deadline_s = deadline_s
        self._stack = ExitStack()
        self._flower: FlowerTransport | None = None
        self._nodes: dict[str, int] = {}
        self._asked: dict[str, Presence] = {}

    def exchange(self, requests: Mapping[str, bytes]) -> dict[str, bytes]:
        start = time.monotonic()
        replies: dict[str, bytes] = {}
        losses: Counter[str] = Counter()
        self.pending = tuple(requests)
        while self.pending:
            try:
                self._ask(requests, replies)
            except (RegroupError, LinkError, SiteError) as error:
                if isinstance(error, SiteError) and error.problem != OFFLINE:
                    self.close()
                    raise FedmarkerError(f"{error}\n{RESUME}") from error
                losses.update(self._regroup(error))
                if time.monotonic() - start > self._deadline_s:
                    for cause, count in losses.most_common(1):
                        if count > LOSSES_TOLERATED:
                            raise FedmarkerError(
                                f"{cause} That has happened {count} times in one round: check "
                                f"its log, its memory and its network.\n{RESUME}"
                            ) from error
        self.on_round(time.monotonic() - start)
        return {site: replies[site] for site in requests}

    def close(self) -> None:
        self._flower = None
        self._stack.close()

    def _ask(self, requests: Mapping[str, bytes], replies: dict[str, bytes]) -> None:
        """Ask those that are there, so that a missing site holds no other up."""
        known = self.attendance.look(self.pending)
        self._asked = {site: presence for site, presence in known.items() if presence.online}
        if not self._asked:
            time.sleep(LOOK_S)
            return
        self._nodes.update({site: presence.node for site, presence in self._asked.items()})
        self._flower = self._flower or self._open()
        for site, reply in self._flower.replies({site: requests[site] for site in self._asked}):
            replies[site] = reply
            self.pending = tuple(other for other in self.pending if other != site)

    def _open(self) -> FlowerTransport:
        service = self.attendance.service
        assert service is not None and service.superlink is not None
        link = Loopback(self._stack.enter_context(connect(service.superlink)))
        stop_all_runs(link)
        return FlowerTransport(self._stack.enter_context(open_run(link)), self._nodes, self._watch)

    def _watch(self) -> None:
        known = self.attendance.look(self.pending)
        arrived = any(p.online and site not in self._asked for site, p in known.items())
        if arrived or self._lost(known):
            raise RegroupError

    def _lost(self, known: Mapping[str, Presence]) -> list[str]:
        return [
            site
            for site, asked in self._asked.items()
            if site in self.pending and (site not in known or known[site].session != asked.session)
        ]

    def _regroup(self, error: Exception) -> list[str]:
        """Drop the run, and return what went wrong."""
        self.close()
        time.sleep(LOOK_S)  # lets the service notice what has happened
        known = self.attendance.look(self.pending, now=True)
        if self.attendance.service is None or self.attendance.service.superlink is None:
            causes = ["The coordinator's service lost a round's requests."]
        else:
            lost = {*self._lost(known), *([error.site] if isinstance(error, SiteError) else [])}
            causes = [f"Site {site} lost its connection before it answered." for site in lost]
            if not causes and isinstance(error, LinkError):
                causes = [f"The coordinator's service failed a call: {error}"]
        for cause in causes:
            announce(f"{cause} Asking again.")
        return causes


@contextmanager
def open_transport(
    home: CoordinatorHome, sites: Collection[str], *, deadline_s: float
) -> Iterator[ServiceTransport]:
    """A transport to enrolled sites, through the service that runs in `home`."""
    home.settings()
    transport = ServiceTransport(home, deadline_s)
    transport.attendance.check_enrolled(sites)
    busy = "A study is running in this folder already. `fedmarker coordinator status` shows it."
    with progress_notice(home).hold(busy), closing(transport):
        yield transport
