"""Where files go, and how they are written so that a crash never leaves half of one."""

import errno
import hashlib
import os
import secrets
import time
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

_SETTLED_S = 2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace `path` with `content`, or leave it as it was. Only its owner reads a private file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.touch(mode=0o600 if private else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def file_fault(error: OSError) -> str:
    """The cause and the fix, for a person."""
    where = f": {error.filename}" if error.filename else ""
    fix = (
        "Free some disk space"
        if error.errno in _NO_ROOM
        else "Check the path, its permissions and the free disk space"
    )
    return f"{error.strerror or error}{where}. {fix}, then run the command again."


def file_digest(path: Path) -> str:
    """A file is read once per process, unless it changes."""
    status = path.stat()
    # A file written in the last moments can change again without its times showing it.
    fresh = time.time_ns() if time.time() - status.st_ctime < _SETTLED_S else None
    return _read_digest(path.absolute(), (status.st_ino, status.st_size, status.st_ctime_ns, fresh))


@lru_cache(maxsize=2**17)
def _read_digest(path: Path, version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def default_cache() -> Path:
    """The feature cache of commands that run outside a hospital's site folder."""
    return Path(os.environ.get("FEDMARKER_CACHE") or user_cache_path("fedmarker"))
