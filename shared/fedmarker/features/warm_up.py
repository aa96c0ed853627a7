"""Compile the radiomics kernels into numba's cache: `python -m fedmarker.features.warm_up`."""

import functools

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.features.radiomics.engine import extract_features
from fedmarker.imaging.reading import Case


@functools.cache
def warm_up() -> None:
    """Extract a small scan in both precisions, which reaches every kernel."""
    noise = np.random.default_rng(0).normal(0, 100, (6, 6, 6))
    for precision in (np.float32, np.float64):
        image = sitk.GetImageFromArray(noise.astype(precision))
        image.SetSpacing((0.9, 0.9, 1.1))
        extract_features(Case(image, np.ones((4, 4, 4), bool), (slice(1, 5),) * 3), "all")


if __name__ == "__main__":
    from fedmarker.features.ultrasound import texture

    warm_up()
    texture.warm_up()
