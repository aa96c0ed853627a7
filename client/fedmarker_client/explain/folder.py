"""The folder of explanations. It replaces only files that it wrote, and that nobody has changed."""

import hashlib
import re
from pathlib import Path

from fedmarker.errors import FedmarkerError
from fedmarker.files import file_digest, write_atomically

_WRITTEN = ".fedmarker-written"
"""It has the SHA-256 of each file that was written."""


def safe_name(text: str, *context: str) -> str:
    """Distinct for distinct arguments, even on a file system that ignores letter case."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:40] or "id"
    return f"{readable}-{hashlib.sha256(ascii((text, *context)).encode()).hexdigest()[:12]}"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        record = path / _WRITTEN
        self._ours = set(record.read_bytes().split()) if record.is_file() else set()

    def check(self, name: str) -> None:
        path = self.path / name
        if path.exists() and not (path.is_file() and file_digest(path).encode() in self._ours):
            raise FedmarkerError(
                f"{path} was not written by `fedmarker predict`, or has been changed since. "
                "Move it, or name another folder as --explain."
            )

    def write(self, name: str, content: bytes) -> None:
        self.check(name)
        digest, record = hashlib.sha256(content).hexdigest().encode(), self.path / _WRITTEN
        try:
            for folder in (self.path, (self.path / name).parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            record.touch(mode=0o600)
            with record.open("ab") as file:
                file.write(b"\n" + digest)  # a full disk may have cut the last line short
            write_atomically(self.path / name, content, private=True)
        except OSError as error:
            raise FedmarkerError(
                f"Cannot write to {self.path}: {error.strerror}. "
                "Mend that and run the command again, or name another folder as --explain."
            ) from error
        self._ours.add(digest)
