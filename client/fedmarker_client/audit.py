"""The audit log: a line of JSON for every reply and approval, each sealed with the one before.

A seal is an HMAC under a key in the site's folder. The last seal is also kept beside that key, so
that lines cut from the end are missed too.
"""

import hmac
import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from filelock import FileLock

from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker.formats import too_new
from fedmarker_client.home import SiteHome

FORMAT = 1
_SEAL = b', "seal": "'
_LONGEST_LINE = 1 << 16


def record(home: SiteHome, **entry: Any) -> None:
    """When this returns, the line is on disk."""
    key = home.secret("audit")
    with FileLock(home.keys / "audit.lock"), home.audit_log.open("a+b") as log:
        start = log.seek(max(0, log.seek(0, os.SEEK_END) - _LONGEST_LINE))
        whole, newline, _ = log.read().rpartition(b"\n")
        if newline or not start:  # half a line was never recorded, so its reply never left
            log.truncate(start + len(whole + newline))
        previous, last = _head(home), whole.rpartition(b"\n")[2]
        previous = _verified(key, previous, last) or previous  # a kill can leave the head behind
        time = datetime.now(UTC).isoformat(timespec="seconds")
        body = json.dumps({"format": FORMAT, "time": time, **entry})[:-1].encode()
        seal = _seal(key, previous, body)
        log.write(body + _SEAL + seal + b'"}\n')
        log.flush()
        os.fsync(log.fileno())
        write_atomically(home.keys / "audit.head", seal, private=True)


def entries(home: SiteHome) -> Iterator[dict[str, Any]]:
    """Raises at the first sign of an edit."""
    key, previous = home.secret("audit"), b""
    with FileLock(home.keys / "audit.lock"):
        head = _head(home)
        content = home.audit_log.read_bytes() if home.audit_log.exists() else b""
    lines = content.split(b"\n")[:-1]
    # The head is written after its line, so it may be the last seal but one.
    recent = [previous]
    for number, line in enumerate(lines, start=1):
        seal = _verified(key, previous, line)
        if seal is None:
            raise FedmarkerError(
                f"{home.audit_log} was edited: line {number} was changed, added or moved, or "
                "lines before it were removed. Restore it from a backup."
            )
        recent, previous = [previous, seal], seal
        entry = json.loads(line)
        if entry["format"] > FORMAT:
            raise FedmarkerError(too_new(home.audit_log, entry["format"], FORMAT))
        yield entry
    if head not in recent:
        raise FedmarkerError(
            f"{home.audit_log} was edited: lines are missing after line {len(lines)}. "
            "Restore it from a backup."
        )


def _head(home: SiteHome) -> bytes:
    path = home.keys / "audit.head"
    return path.read_bytes() if path.exists() else b""


def _seal(key: bytes, previous: bytes, body: bytes) -> bytes:
    return hmac.digest(key, previous + body, "sha256").hex().encode()


def _verified(key: bytes, previous: bytes, line: bytes) -> bytes | None:
    """The line's seal, if the line follows the one sealed `previous`."""
    body, _, ending = line.rpartition(_SEAL)
    seal = _seal(key, previous, body)
    return seal if ending == seal + b'"}' else None
