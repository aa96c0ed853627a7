"""Feature vectors on disk, one file per case, named by what they were computed from."""

import hashlib
from pathlib import Path

import numpy as np

from fedmarker.features.sets import FeatureSet, fingerprint
from fedmarker.files import write_atomically
from fedmarker.imaging.case import CaseFiles

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class FeatureCache:
    """An entry is a SHA-256 checksum, then little-endian doubles. Processes may share a folder."""

    def __init__(self, folder: Path, feature_set: FeatureSet) -> None:
        self._folder = folder / "features" / fingerprint(feature_set)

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
        return np.frombuffer(values, "<f8").astype(np.float64)

    def store(self, entry: Path, features: np.ndarray) -> None:
        values = features.astype("<f8").tobytes()
        write_atomically(entry, hashlib.sha256(values).digest() + values, private=True)
