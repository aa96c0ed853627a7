"""Random numbers for DP, from the site's own entropy. No seed reproduces them."""

import secrets

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from numpy.typing import NDArray
from scipy.special import ndtri


def secure_uniform(count: int) -> NDArray[np.float64]:
    """Strictly between 0 and 1."""
    stream = Cipher(algorithms.ChaCha20(secrets.token_bytes(32), bytes(16)), mode=None).encryptor()
    words = np.frombuffer(stream.update(bytes(8 * count)), np.uint64)
    return ((words >> 12) + 0.5) * 2.0**-52


def secure_normal(count: int) -> NDArray[np.float64]:
    values: NDArray[np.float64] = ndtri(secure_uniform(count))
    return values
