"""Every site in this process. Requests still pass the wire format, approval and the gate."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fedmarker.federation.transport import Transport
from fedmarker_client.node import Node


class EmbeddedTransport:
    def __init__(self, homes: Mapping[str, Path]) -> None:
        self._nodes = {site: Node(home) for site, home in homes.items()}

    def exchange(self, requests: Mapping[str, bytes]) -> dict[str, bytes]:
        return {site: self._nodes[site].handle(request) for site, request in requests.items()}


@contextmanager
def embedded_engine(homes: Mapping[str, Path]) -> Iterator[Transport]:
    yield EmbeddedTransport(homes)
