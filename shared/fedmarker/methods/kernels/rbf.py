"""The Gaussian kernel."""

import numpy as np
from scipy.spatial.distance import cdist

from fedmarker.methods.view import Floats


def rbf(rows: Floats, points: Floats, gamma: float | Floats) -> Floats:
    """`gamma` is one number, or one for each column."""
    scale = np.sqrt(gamma)
    kernel: Floats = np.exp(-cdist(rows * scale, points * scale, "sqeuclidean"))
    return kernel
