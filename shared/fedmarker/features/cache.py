"""Features and crops on disk, one file per case, named by what they were computed from."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock

from fedmarker.features.extractor import Extractor
from fedmarker.files import write_atomically
from fedmarker.imaging.case import CaseFiles

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class FeatureCache:
    """An entry is a SHA-256 checksum, then an .npy file. Processes may share a folder."""

    def __init__(self, folder: Path, extractor: Extractor) -> None:
        self._folder = folder / "cases" / extractor.fingerprint()

    def entry(self, files: CaseFiles) -> Path:
        return self._folder / files.digest()

    def load(self, entry: Path) -> np.ndarray | None:
        """None when the entry is absent or damaged."""
        try:
            content = entry.read_bytes()
        except FileNotFoundError:
            return None
        checksum, values = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(values).digest():
            return None
        return np.asarray(np.load(io.BytesIO(values)))

    def store(self, entry: Path, features: np.ndarray) -> None:
        np.save(buffer := io.BytesIO(), features, allow_pickle=False)
        values = buffer.getvalue()
        write_atomically(entry, hashlib.sha256(values).digest() + values, private=True)


def forget_removed(folder: Path, owner: str, cases: Mapping[str, str | None]) -> None:
    """Delete all that was cached for a table's earlier cases, unless a table still lists them.

    `cases` has each present scan's digest under a lasting name, or None to keep what was cached.
    """
    owners = folder / "tables"
    record = owners / hashlib.sha256(owner.encode()).hexdigest()
    with FileLock(folder / "tables.lock"):
        before = json.loads(record.read_bytes()) if record.exists() else {}
        keyed = {hashlib.sha256(name.encode()).hexdigest(): case for name, case in cases.items()}
        now = {patient: case or before.get(patient) for patient, case in keyed.items()}
        if gone := set(before.values()) - {None, *now.values()}:
            for other in set(owners.glob("[!.]*")) - {record}:
                gone -= set(json.loads(other.read_bytes()).values())
            for source in folder.glob("cases/*"):
                for case in gone:
                    (source / case).unlink(missing_ok=True)
        if now != before:
            write_atomically(record, json.dumps(now).encode(), private=True)
