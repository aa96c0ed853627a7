"""A public scale for CT features, from synthetic lesions and no patient."""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy.ndimage import gaussian_filter

from fedmarker.errors import CaseError, LocalError
from fedmarker.features.extractor import Extractor
from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case
from fedmarker.methods.view import Floats

_LESIONS = 64


@cache
def reference_features(extractor: Extractor) -> Floats:
    """Lesions x features, the same on every call."""
    rng, extraction = np.random.default_rng(0), extractor.load("cpu")
    computed: list[Any] = []
    for _ in range(4 * _LESIONS):
        if len(computed) < _LESIONS:
            with suppress(CaseError):
                computed.append(extraction.compute(_lesion(rng)))
    if len(computed) < _LESIONS:
        raise LocalError(
            "no_public_range",
            f"A private model takes its features' range from synthetic lesions, and too few of "
            f"those have {extractor.describe()}. Widen `resegmentRange`, or drop `privacy`.",
        )
    return np.array(extraction.arrays(computed), np.float64)


def _lesion(rng: np.random.Generator) -> Case:
    """A lumpy ellipsoid of 6 to 40 mm, with CT's range of contrast, blur and noise."""

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def field(width: float) -> Floats:
        smooth = gaussian_filter(rng.normal(size=offsets.shape[:3]), width)
        unit: Floats = smooth / smooth.std()
        return unit

    radii = log_uniform(3, 20) * np.exp(rng.normal(0, 0.2, 3))
    half = int(1.3 * radii.max()) + 4
    offsets = np.moveaxis(np.indices((2 * half + 1,) * 3) - half, 0, -1)
    distance = np.linalg.norm(offsets / radii, axis=-1)
    roi = distance + rng.uniform(0, 0.2) * field(radii.mean() / 4) < 1
    contrast, level = log_uniform(50, 1000), rng.normal(0, 150)
    image = level + contrast * (gaussian_filter(roi * 1.0, rng.uniform(0.5, 2)) - 1)
    image += log_uniform(10, 100) * field(rng.uniform(0.5, 2))
    box = bounding_box(roi)
    assert box is not None
    return Case(sitk.GetImageFromArray(image), roi[box], box)
