"""B-mode and the three parameter maps, on the RF grid.

Each map takes ascending sample and line numbers, and gives its values there. Near or beyond the
frame's edge, a point takes the value of the nearest window that fits.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from fedmarker.errors import CaseError
from fedmarker.features.ultrasound.extractor import MapName
from fedmarker.features.ultrasound.frame import Echoes
from fedmarker.features.ultrasound.rician import noncentrality

WINDOW = 64
DEA_INTERVAL, SSD_INTERVAL = 16, 40
"""Samples between the starts of the upper and the lower window."""
NRD_BLOCK = (37, 8)
SOUND_CM_PER_US = 0.154
DYNAMIC_RANGE_DB = 60.0

Comparison = Callable[[np.ndarray, np.ndarray], np.ndarray]


def b_mode(echoes: Echoes, samples: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """From 0 to 255 over the dynamic range below the frame's brightest echo."""
    envelope = _envelope(echoes.rf)
    rows, columns = _starts(samples, 1, len(envelope)), _starts(lines, 1, envelope.shape[1])
    with np.errstate(divide="ignore"):
        decibels = 20 * np.log10(envelope[np.ix_(rows, columns)] / (envelope.max() or 1))
    grey: np.ndarray = 255 * np.maximum(1 + decibels / DYNAMIC_RANGE_DB, 0)
    return grey


def dea(echoes: Echoes, samples: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The energy lost between two windows, in dB per cm of one window's length."""
    if echoes.sampling_mhz is None:
        raise CaseError(
            "no_sampling_rate",
            "The DEA map needs the sampling rate, and the RF file does not state it. Save it in "
            "the file as `fs`, or set `sampling_mhz`.",
        )
    window_cm = WINDOW * SOUND_CM_PER_US / echoes.sampling_mhz / 2
    loss_db = _compare_windows(echoes.rf, samples, lines, DEA_INTERVAL, _loss_db)
    return np.asarray(loss_db / window_cm)


def ssd(echoes: Echoes, samples: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The skewness of the upper window's magnitude spectrum less the lower one's."""
    return _compare_windows(echoes.rf, samples, lines, SSD_INTERVAL, _skewness_of_difference)


def nrd(echoes: Echoes, samples: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The Rician noncentrality of the envelope, in the RF's own units."""
    height, width = NRD_BLOCK
    rows, columns = (
        _starts(samples, height, len(echoes.rf)),
        _starts(lines, width, echoes.rf.shape[1]),
    )
    envelope = _envelope(echoes.rf[:, columns[0] : columns[-1] + width])
    fitted = noncentrality(envelope[rows[0] : rows[-1] + height], NRD_BLOCK)
    return np.asarray(fitted[np.ix_(rows - rows[0], columns - columns[0])])


MAPS: dict[MapName, Callable[[Echoes, np.ndarray, np.ndarray], np.ndarray]] = {
    "b_mode": b_mode,
    "dea": dea,
    "ssd": ssd,
    "nrd": nrd,
}


def _envelope(rf: np.ndarray) -> np.ndarray:
    return np.asarray(abs(signal.hilbert(rf, axis=0)))


def _starts(centres: np.ndarray, span: int, length: int) -> np.ndarray:
    return np.asarray(np.clip(centres - span // 2, 0, length - span))


def _compare_windows(
    rf: np.ndarray, samples: np.ndarray, lines: np.ndarray, interval: int, compare: Comparison
) -> np.ndarray:
    """A line at a time, so that its spectra stay in the processor's cache."""
    rows = _starts(samples, WINDOW + interval, len(rf))
    stretch = rf[rows[0] : rows[-1] + interval + WINDOW]
    values = []
    for line in _starts(lines, 1, rf.shape[1]):
        spectra = abs(fft.rfft(sliding_window_view(stretch[:, line].copy(), WINDOW)))
        values.append(compare(spectra[:-interval], spectra[interval:])[rows - rows[0]])
    return np.column_stack(values)


def _loss_db(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """0 where a window is silent."""
    above, below = np.vecdot(upper, upper), np.vecdot(lower, lower)
    ratio = np.divide(above, below, np.ones_like(above), where=(above > 0) & (below > 0))
    return np.asarray(10 * np.log10(ratio))


def _skewness_of_difference(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """0 where the spectra are equal."""
    centred = upper - lower
    centred -= centred.mean(axis=1, keepdims=True)
    squares = centred * centred
    third, spread = np.vecdot(squares, centred) / upper.shape[1], squares.mean(axis=1) ** 1.5
    return np.asarray(np.divide(third, spread, np.zeros_like(third), where=spread > 0))
