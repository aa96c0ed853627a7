"""Features and crops on disk, one file per case, named by what they were computed from."""

import hashlib
import io
from pathlib import Path

import numpy as np

from fedmarker.features.sources import Source, source_fingerprint
from fedmarker.files import write_atomically
from fedmarker.imaging.case import CaseFiles

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class FeatureCache:
    """An entry is a SHA-256 checksum, then an .npy file. Processes may share a folder."""

    def __init__(self, folder: Path, source: Source) -> None:
        self._folder = folder / "cases" / source_fingerprint(source)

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
