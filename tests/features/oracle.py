"""PyRadiomics at the named sets' settings, and the comparison that the tests hold to."""

import logging
import warnings

import numpy as np
import radiomics.featureextractor

from fedmarker.features.sets import feature_names

RELATIVE = 1e-5
FLOOR = 1e-7  # PyRadiomics takes square roots of rounding errors, which gives 1e-8


def pyradiomics(image, mask, **settings):
    """Its 851 features by name, from paths or SimpleITK images."""
    radiomics.logger.setLevel(logging.ERROR)
    extractor = radiomics.featureextractor.RadiomicsFeatureExtractor(
        binWidth=25, resampledPixelSpacing=[1, 1, 1], interpolator="sitkBSpline", **settings
    )
    extractor.enableImageTypeByName("Wavelet")
    sources = [source if hasattr(source, "GetSize") else str(source) for source in (image, mask)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = extractor.execute(*sources)
    return {name: float(value) for name, value in result.items() if "diagnostics" not in name}


def disagreements(features, expected):
    assert list(expected) == feature_names("wavelet")
    return {
        name: (float(ours), theirs)
        for (name, theirs), ours in zip(expected.items(), features, strict=True)
        if not np.isclose(ours, theirs, rtol=RELATIVE, atol=FLOOR)
    }
