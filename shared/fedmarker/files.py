"""Where files go, and how they are written so that a crash never leaves half of one."""

import os
import secrets
from pathlib import Path

from platformdirs import user_cache_path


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
    finally:
        draft.unlink(missing_ok=True)


def default_cache() -> Path:
    """The feature cache of commands that run outside a hospital's site folder."""
    return Path(os.environ.get("FEDMARKER_CACHE") or user_cache_path("fedmarker"))
