"""Histogram equalisation of a windowed picture."""

import numpy as np
from numpy.typing import NDArray

_LEVELS = 256


def equalise(picture: NDArray[np.floating]) -> NDArray[np.float32]:
    """From -1 .. 1 to the same range, with one histogram for the whole array.

    The window's floor stays at -1 and is not counted, so air and padding change no other value.
    """
    levels = (picture.astype(np.float64) + 1) / 2 * (_LEVELS - 1)
    # A value is shared between its two levels, so that rounding cannot move a whole HU's count.
    below = np.minimum(levels.astype(np.intp), _LEVELS - 2).ravel()
    above = levels.ravel() - below
    counts = np.bincount(below, 1 - above, _LEVELS) + np.bincount(below + 1, above, _LEVELS)
    counts[0] = 0
    shares = counts.cumsum() / max(counts.sum(), 1)
    return np.asarray(2 * np.interp(levels, np.arange(_LEVELS), shares) - 1, np.float32)
