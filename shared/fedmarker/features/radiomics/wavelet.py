"""One level of the stationary wavelet transform, computed over the ROI's box only.

Grey levels hang on the last bit where a band is near zero, so the sums run in PyWavelets' order and
precision: single for a float32 scan, double for all others.
"""

import functools

import numpy as np
import pywt

from fedmarker.features.radiomics.jit import kernel
from fedmarker.imaging.masks import Box


def wavelet_bands(
    image: np.ndarray, box: Box, wavelet: str, slice_axis: int | None = None
) -> dict[str, np.ndarray]:
    """The bands over `box`, named by their passes along x, y and z. `slice_axis` gets no pass."""
    precision = "float32" if image.dtype == np.float32 else "float64"
    filters = _filters(wavelet, precision)
    # Each pass runs along the first axis, where whole planes are contiguous.
    bands = {"": np.ascontiguousarray(image.transpose(2, 1, 0), precision)}
    for axis, turn in ((2, (1, 0, 2)), (1, (2, 0, 1)), (0, (0, 1, 2))):
        if axis == slice_axis:
            bands = {
                name: np.ascontiguousarray(band[box[axis]].transpose(turn))
                for name, band in bands.items()
            }
            continue
        sources, taps = _stencil(image.shape[axis], box[axis], filters.shape[1])
        bands = {
            name + letter: np.ascontiguousarray(
                _convolve(band, sources, weights[taps]).transpose(turn)
            )
            for name, band in bands.items()
            for letter, weights in zip("LH", filters, strict=True)
        }
    return bands


@functools.cache
def _filters(wavelet: str, precision: str) -> np.ndarray:
    """Low and high pass, from the impulse response: PyWavelets rounds them anew per precision."""
    width = pywt.Wavelet(wavelet).dec_len
    impulse = np.zeros(2 * width, precision)
    impulse[width // 2] = 1
    return np.array(pywt.swt(impulse, wavelet, level=1)[0])[:, :width]


def _stencil(length: int, wanted: slice, width: int) -> tuple[np.ndarray, np.ndarray]:
    """For each output, the inputs and filter taps in the order that they are summed.

    The axis is periodic, after an odd length has been made even by repeating its first voxel.
    Taps that wrap past the end come first, in reverse.
    """
    period = length + length % 2
    centre = np.arange(wanted.start, wanted.stop)[:, None] + width // 2
    turn = np.arange(width)
    taps = np.where(centre - turn >= period, centre - period - turn, turn)
    return (centre - taps) % period % length, taps


@kernel
def _convolve(volume: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    length, rows, columns = volume.shape
    planes = volume.reshape(length, rows * columns)
    result = np.zeros((len(sources), rows * columns), volume.dtype)
    for n in range(len(sources)):
        total = result[n]
        for tap in range(sources.shape[1]):
            plane, weight = planes[sources[n, tap]], weights[n, tap]
            for k in range(rows * columns):
                total[k] += weight * plane[k]
    return result.reshape(len(sources), rows, columns)
