"""The coordinator's metrics. A study runs in another process, and sends its share on loopback."""

import asyncio
import socket
from collections.abc import Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from pydantic import ValidationError

from fedmarker.daemon import ROUND_BUCKETS_S
from fedmarker.enrolment import Record
from fedmarker_server.flower.superlink import HOST

DEFAULT_PORT = 9464
PREFIX = "fedmarker_coordinator"


class Tally(Record):
    round_seconds: float | None = None
    refusals: tuple[str, ...] = ()

    def send(self, port: int) -> None:
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(self.dump(), (HOST, port))


class Metrics(asyncio.DatagramProtocol):
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self._rounds = Counter(f"{PREFIX}_rounds", "Rounds finished.", registry=own)
        self._seconds = Histogram(
            f"{PREFIX}_round_seconds", "Time per round.", buckets=ROUND_BUCKETS_S, registry=own
        )
        traffic = Counter(f"{PREFIX}_bytes", "Traffic with sites.", ["direction"], registry=own)
        self.sent, self.received = traffic.labels("sent"), traffic.labels("received")
        self._up = Gauge(f"{PREFIX}_site_up", "1 for a connected site.", ["site"], registry=own)
        self._listed: set[str] = set()
        self.refusals = Counter(
            f"{PREFIX}_refusals", "Refusals by the gateway and by sites.", ["code"], registry=own
        )

    def show_sites(self, online: Mapping[str, bool]) -> None:
        for site in self._listed - online.keys():
            self._up.remove(site)
        for site, up in online.items():
            self._up.labels(site).set(up)
        self._listed = set(online)

    def datagram_received(self, data: bytes, addr: object) -> None:
        with suppress(ValidationError):
            tally = Tally.model_validate_json(data)
            if tally.round_seconds is not None:
                self._rounds.inc()
                self._seconds.observe(tally.round_seconds)
            for code in tally.refusals:
                self.refusals.labels(code).inc()
