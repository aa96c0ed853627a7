"""Which columns have a median absolute deviation of zero: those where most patients are equal.

A value that most patients share sets the commoner state of each bit of its hash. So one round
finds the only hash that can be a majority, a second counts it, and no value leaves.
"""

import numpy as np
from numpy.typing import NDArray

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingSum, Floats, Frame

_BITS = np.arange(32, dtype=np.uint32)


def _hashes(values: Floats) -> NDArray[np.uint32]:
    mixed = (values + 0.0).view(np.uint64)  # adding zero makes -0.0 and 0.0 one value
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype(np.uint32)


class CountBits(FittingSum):
    kind = "count_bits"
    releases = "For each input, how many training patients have each bit of its hash set."

    def over(self, frame: Frame) -> Sums:
        hashes = _hashes(frame.values)
        return (np.array([(hashes >> bit & 1).sum(axis=0) for bit in _BITS], np.int32),)


class CountEqual(FittingSum):
    kind = "count_equal"
    releases = "For each input, how many training patients have its commonest value."
    hashes: Array

    def over(self, frame: Frame) -> Sums:
        return ((_hashes(frame.values) == self.hashes).sum(axis=0),)


ALLOWANCE: Allowance = {CountBits: 1, CountEqual: 1}


async def has_zero_mad(fit: Fit) -> NDArray[np.bool_]:
    (bits,) = await fit.federation.sum(CountBits(view=fit.view))
    hashes = ((2 * bits > fit.patients) << _BITS[:, None]).sum(axis=0, dtype=np.uint32)
    (equal,) = await fit.federation.sum(CountEqual(view=fit.view, hashes=hashes))
    most: NDArray[np.bool_] = 2 * equal > fit.patients
    return most
