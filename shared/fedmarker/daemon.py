"""What the long-running commands of both sides share: a lock, a log and a metrics page."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from prometheus_client import CollectorRegistry, start_http_server

from fedmarker.console import note
from fedmarker.errors import FedmarkerError

LOCK_WAIT_S = 2  # outlasts a look by `is_held`, and the last moments of a killed holder
ROUND_BUCKETS_S = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


def announce(text: str) -> None:
    note(f"{datetime.now():%Y-%m-%d %H:%M:%S} {text}")


@contextmanager
def alone(lock_file: Path, otherwise: str) -> Iterator[None]:
    """Hold a lock that the system frees however this process ends, or raise `otherwise`."""
    try:
        held = FileLock(lock_file).acquire(timeout=LOCK_WAIT_S)
    except Timeout:
        raise FedmarkerError(otherwise) from None
    with held:
        yield


def is_held(lock_file: Path) -> bool:
    try:
        with FileLock(lock_file, timeout=0.05):  # another look may hold it for an instant
            return False
    except Timeout:
        return True


def serve_metrics(registry: CollectorRegistry, address: str | None, default_port: int) -> None:
    """`address` is HOST:PORT or "off". Only the default, None, may turn out to be busy."""
    if address == "off":
        return
    host, port = ("127.0.0.1", default_port) if address is None else _host_and_port(address)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        problem = (
            f"Metrics cannot be served on {host}:{port} ({error.strerror}). "
            "Choose another address with --metrics HOST:PORT, or --metrics off."
        )
        if address is not None:
            raise FedmarkerError(problem) from error
        announce(f"{problem} Going on without them.")
    else:
        announce(f"Metrics are served on port {server.server_port} of {host}.")


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise FedmarkerError(f"--metrics takes HOST:PORT or off, not {address!r}.")
