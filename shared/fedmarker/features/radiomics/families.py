"""The histogram and texture features of one image."""

from collections.abc import Callable

import numpy as np

from fedmarker.features.radiomics.cooccurrence import glcm_features
from fedmarker.features.radiomics.first_order import first_order_features
from fedmarker.features.radiomics.levels import Layout, discretize
from fedmarker.features.radiomics.neighbours import compare_neighbours, ngtdm_features
from fedmarker.features.radiomics.sizes import gldm_features, glrlm_features, glszm_features
from fedmarker.features.sets import Filter


def families_of(
    values: np.ndarray, layout: Layout, voxel_mm3: float, chosen: Filter
) -> dict[str, Callable[[], np.ndarray]]:
    """The six families of one image, from its values inside the ROI."""
    ordered = np.sort(values).astype(np.float64, copy=False)
    levels = discretize(values, ordered[0], ordered[-1], layout, chosen)
    neighbours = compare_neighbours(levels)
    shift = chosen.energy_shift
    return {
        "firstorder": lambda: first_order_features(ordered, levels.counts, voxel_mm3, shift),
        "glcm": lambda: glcm_features(levels),
        "gldm": lambda: gldm_features(levels, neighbours),
        "glrlm": lambda: glrlm_features(levels),
        "glszm": lambda: glszm_features(levels, neighbours),
        "ngtdm": lambda: ngtdm_features(levels, neighbours),
    }
