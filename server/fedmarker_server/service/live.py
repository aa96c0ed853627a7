"""What the service and a running study tell other processes, through files in the folder.

A file counts only while its writer holds its lock, so a kill leaves nothing stale.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic

from fedmarker.daemon import alone, is_held
from fedmarker.enrolment import Record
from fedmarker.files import write_atomically
from fedmarker_server.service.home import CoordinatorHome, R, parse


class Presence(Record):
    node: int
    session: str
    """Changes when the agent reconnects, which loses the request that it had pulled."""
    online: bool


class Service(Record):
    superlink: str | None
    """Its URL, once it is ready."""
    tally_port: int
    sites: dict[str, Presence]


class Progress(Record):
    study: str
    phase: str
    round: int
    waiting: tuple[str, ...]


class Notice(Generic[R]):
    def __init__(self, path: Path, schema: type[R]) -> None:
        self._path, self._lock, self._schema = path, path.with_suffix(".lock"), schema
        self._posted: R | None = None

    @contextmanager
    def hold(self, otherwise: str) -> Iterator[None]:
        with alone(self._lock, otherwise):
            self._path.unlink(missing_ok=True)
            yield

    def post(self, content: R) -> None:
        if content != self._posted:
            write_atomically(self._path, content.dump())
            self._posted = content

    def read(self) -> R | None:
        try:
            content = self._path.read_bytes()
        except FileNotFoundError:
            return None
        return parse(content, self._schema, self._path) if is_held(self._lock) else None


def service_notice(home: CoordinatorHome) -> Notice[Service]:
    return Notice(home.live / "service.json", Service)


def progress_notice(home: CoordinatorHome) -> Notice[Progress]:
    return Notice(home.live / "run.json", Progress)
