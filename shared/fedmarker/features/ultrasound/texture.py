"""From a frame to its feature vector, through the radiomics engine's texture code."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pywt

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.families import families_of
from fedmarker.features.radiomics.levels import Layout
from fedmarker.features.sets import CLASSES, WAVELET, Filter
from fedmarker.features.ultrasound.extractor import BANDS, BIN_COUNT, FEATURES, MapName
from fedmarker.features.ultrasound.frame import MIN_LINES, MIN_SAMPLES, Echoes, Frame
from fedmarker.features.ultrasound.maps import MAPS

_MARGIN = 3
"""The wavelet's reach, so that it never wraps around into the ROI."""
_BINS = Filter("Original", bin_count=BIN_COUNT)
_PLACES = {
    family: [CLASSES[family].index(name) for name in names] for family, names in FEATURES.items()
}


def frame_features(frame: Frame, maps: Sequence[MapName]) -> np.ndarray:
    """Finite doubles in `Ultrasound.names` order."""
    if min(frame.roi.shape) < 2:
        raise _too_small(frame)
    layout = Layout.of(frame.roi[None])
    parts = []
    for name in maps:
        for image in _images(frame, name):
            families = families_of(image[frame.roi], layout, 1.0, _BINS)
            for family, places in _PLACES.items():
                values = families[family]()
                if not np.isfinite(values).all():
                    raise _too_small(frame)
                parts.append(values[places])
    return np.concatenate(parts)


@functools.cache
def warm_up() -> None:
    """Reach every kernel, which compiles it or loads it from numba's cache."""
    rf = np.random.default_rng(0).normal(size=(MIN_SAMPLES, MIN_LINES))
    frame_features(Frame(Echoes(rf, None), np.ones((4, 4), bool), (50, 2)), ["nrd"])


def _images(frame: Frame, name: MapName) -> Iterator[np.ndarray]:
    """The map and its bands, over the ROI's box. The transform needs even sides."""
    samples, lines = (
        np.arange(start - _MARGIN, start + side + side % 2 + _MARGIN)
        for start, side in zip(frame.corner, frame.roi.shape, strict=True)
    )
    box = tuple(slice(_MARGIN, _MARGIN + side) for side in frame.roi.shape)
    image = MAPS[name](frame.echoes, samples, lines)
    yield image[box]
    (bands,) = pywt.swtn(image, WAVELET, level=1, axes=(1, 0))
    yield from (bands[band.replace("L", "a").replace("H", "d")][box] for band in BANDS)


def _too_small(frame: Frame) -> CaseError:
    return CaseError(
        "roi_too_small",
        f"The ROI has {frame.roi.sum()} point(s). Texture needs neighbouring points on at least "
        "two lines and at two depths: draw a larger ROI.",
    )
