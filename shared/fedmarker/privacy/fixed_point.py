"""Doubles as 224-bit integers, in which sums are exact and masks cancel exactly.

A number is four limbs of 56 bits, the lowest first, in two's complement. Each limb is held in an
int64, which leaves room to add 127 of them before carrying.
"""

import numpy as np
from numpy.typing import NDArray

LIMBS = 4
LIMB_BITS = 56
LIMB_MASK = (1 << LIMB_BITS) - 1
_FRACTION_BITS = 88
LARGEST = 2.0**128
"""127 values below this add up without overflow. The resolution is 3e-27."""

Limbs = NDArray[np.int64]


def encode(values: NDArray[np.float64]) -> Limbs:
    limbs = np.empty((LIMBS, len(values)), np.int64)
    rest = np.rint(np.ldexp(values, _FRACTION_BITS))
    for index in reversed(range(LIMBS)):
        whole = np.trunc(np.ldexp(rest, -LIMB_BITS * index))
        rest -= np.ldexp(whole, LIMB_BITS * index)
        limbs[index] = whole
    return limbs


def carry(limbs: Limbs) -> Limbs:
    """Reduce in place, modulo 2^224."""
    for index in range(LIMBS - 1):
        limbs[index + 1] += limbs[index] >> LIMB_BITS
    limbs &= LIMB_MASK
    return limbs


def decode(limbs: Limbs) -> NDArray[np.float64]:
    limbs = carry(limbs.copy())
    signs = 1 - 2 * (limbs[-1] >> (LIMB_BITS - 1))
    exponents = LIMB_BITS * np.arange(LIMBS)[:, None] - _FRACTION_BITS
    magnitudes = np.ldexp(carry(limbs * signs).astype(np.float64), exponents).sum(axis=0)
    values: NDArray[np.float64] = signs * magnitudes
    return values
