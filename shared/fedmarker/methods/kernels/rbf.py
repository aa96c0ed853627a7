"""The Gaussian kernel."""

import numpy as np
import scipy

from fedmarker.methods.view import Floats


def rbf(rows: Floats, points: Floats, gamma: float | Floats) -> Floats:
    """`gamma` is one number, or one for each column."""
    scale = np.sqrt(gamma)
    kernel: Floats = np.exp(
        -scipy.spatial.distance.cdist(rows * scale, points * scale, "sqeuclidean")
    )
    return kernel
