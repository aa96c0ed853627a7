"""A site's metrics. They count rounds and bytes, and hold nothing of its patients."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from fedmarker.daemon import ROUND_BUCKETS_S

DEFAULT_PORT = 9465
PREFIX = "fedmarker_site"

Handler = Callable[[bytes], bytes]


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self._rounds = Counter(f"{PREFIX}_rounds", "Requests answered.", registry=own)
        self._seconds = Histogram(
            f"{PREFIX}_round_seconds", "Work per request.", buckets=ROUND_BUCKETS_S, registry=own
        )
        traffic = Counter(f"{PREFIX}_bytes", "Requests and replies.", ["direction"], registry=own)
        self._sent, self._received = traffic.labels("sent"), traffic.labels("received")
        self._refusals = Counter(f"{PREFIX}_refusals", "Requests refused.", ["code"], registry=own)
        self.connected = Gauge(f"{PREFIX}_connected", "1 while connected.", registry=own)

    def refused(self, code: str) -> None:
        self._refusals.labels(code).inc()

    def measured(self, handle: Handler) -> Handler:
        def answer(request: bytes) -> bytes:
            self._received.inc(len(request))
            with self._seconds.time():
                reply = handle(request)
            self._rounds.inc()
            self._sent.inc(len(reply))
            return reply

        return answer
