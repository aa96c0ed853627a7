"""Pairwise masks: each pair of sites shares a random stream that one adds and the other subtracts.

The pair agree on a secret by X25519. A round's key is derived from it and from the hash of the
request, so the masks cancel only if every site was asked the same thing. A site answers each round
of a run once, so no key ever masks two different replies.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.federation.sums import PackedSums
from fedmarker.privacy import fixed_point

_BLOCK_BYTES = 1 << 18
"""The stream is made a block at a time, so that it stays in the processor's cache."""
_ZEROS = memoryview(bytes(_BLOCK_BYTES))


def public_key(private_key: bytes) -> str:
    return X25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw().hex()


def key_fingerprint(key: str) -> str:
    """Short enough to read out over the telephone."""
    digest = hashlib.sha256(bytes.fromhex(key)).hexdigest()
    return " ".join(digest[start : start + 4] for start in range(0, 32, 4))


class Masker:
    def __init__(self, name: str, private_key: bytes, peers: Mapping[str, str]) -> None:
        """`private_key` is 32 random bytes. `peers` has the public key of every site summed."""
        own = X25519PrivateKey.from_private_bytes(private_key)
        self._pairs = [
            (name < peer, own.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(key))))
            for peer, key in peers.items()
            if peer != name
        ]

    def mask(self, packed: PackedSums, context: bytes) -> PackedSums:
        """`context` is the hash of the request."""
        self._refuse_overflow(packed)
        limbs = fixed_point.encode(packed.float64)
        longs, ints = packed.int64.copy(), packed.int32.copy()
        for adds, secret in self._pairs:
            key = HKDF(SHA256(), 32, salt=None, info=b"fedmarker mask " + context).derive(secret)
            stream = Cipher(algorithms.ChaCha20(key, nonce=bytes(16)), mode=None).encryptor()
            _apply(stream, limbs.reshape(-1), adds, bits=fixed_point.LIMB_MASK)
            _apply(stream, longs, adds)
            _apply(stream, ints, adds)
        return PackedSums(
            shapes=packed.shapes,
            float64=fixed_point.carry(limbs),
            int64=longs,
            int32=ints,
            masked=True,
        )

    def _refuse_overflow(self, packed: PackedSums) -> None:
        sites = len(self._pairs) + 1
        limits = (fixed_point.LARGEST, (2**63 - 1) // sites, (2**31 - 1) // sites)
        for values, limit in zip((packed.float64, packed.int64, packed.int32), limits, strict=True):
            if not -limit <= values.min(initial=0) <= values.max(initial=0) <= limit:
                raise LocalError("overflow", "A sum is too large to mask. Rescale its column.")


def _apply(
    stream: CipherContext, values: NDArray[Any], adds: bool, bits: int | None = None
) -> None:
    buffer = bytearray(_BLOCK_BYTES)
    words = np.frombuffer(buffer, values.dtype.newbyteorder("<"))
    for start in range(0, len(values), len(words)):
        block = values[start : start + len(words)]
        stream.update_into(_ZEROS[: block.nbytes], buffer)
        mask = words[: len(block)] if bits is None else words[: len(block)] & bits
        (np.add if adds else np.subtract)(block, mask, out=block)
