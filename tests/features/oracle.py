"""PyRadiomics at the named sets' settings, and the comparison that the tests hold to."""

import logging
import warnings

import numpy as np
import radiomics.featureextractor
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage

from fedmarker.features.sets import feature_names

RELATIVE = 1e-5
FLOOR = 1e-7  # PyRadiomics takes square roots of rounding errors, which gives 1e-8


def pyradiomics(image, mask, feature_set="wavelet", **settings):
    """Its features of `wavelet` or `all` by name, from paths or SimpleITK images."""
    radiomics.logger.setLevel(logging.ERROR)
    settings = {"resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkBSpline", **settings}
    extractor = radiomics.featureextractor.RadiomicsFeatureExtractor(binWidth=25, **settings)
    extractor.enableImageTypeByName("Wavelet")
    if settings.get("force2D"):
        extractor.enableFeatureClassByName("shape", False)
        extractor.enableFeatureClassByName("shape2D")
    if feature_set == "all":
        extractor.enableImageTypes(LoG={"sigma": [1.0, 2.0, 3.0]})
        extractor.enableImageTypes(
            Square={}, SquareRoot={}, Logarithm={}, Exponential={}, Gradient={}
        )
    sources = [source if hasattr(source, "GetSize") else str(source) for source in (image, mask)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = extractor.execute(*sources)
    return {name: float(value) for name, value in result.items() if "diagnostics" not in name}


def reference(image, mask, feature_set="wavelet"):
    """PyRadiomics' features from two images, with SciPy's spline on a scan of two slices.

    There ITK's spline reads beyond its buffer for the last new slice, so that PyRadiomics' values
    change from run to run. The grid, the mask and all that follows are still PyRadiomics' own.
    """
    if image.GetDepth() != 2:
        return pyradiomics(image, mask, feature_set)
    grid, mask = radiomics.imageoperations.resampleImage(
        image, mask, resampledPixelSpacing=[1, 1, 1]
    )
    scan = sitk.GetArrayFromImage(image)
    origin = image.TransformPhysicalPointToContinuousIndex(grid.GetOrigin())
    stride = np.divide(grid.GetSpacing(), image.GetSpacing())
    axes = [
        at + step * np.arange(n) for at, step, n in zip(origin, stride, grid.GetSize(), strict=True)
    ]
    points = np.meshgrid(*axes[::-1], indexing="ij")
    values = ndimage.map_coordinates(scan.astype(float), points, order=3, mode="mirror")
    whole = sitk.GetImageFromArray(np.ones(scan.shape, np.uint8))
    whole.CopyInformation(image)
    inside = sitk.Resample(whole, grid, sitk.Transform(), sitk.sitkNearestNeighbor)
    resampled = sitk.GetImageFromArray((values * sitk.GetArrayFromImage(inside)).astype(scan.dtype))
    resampled.CopyInformation(grid)
    return pyradiomics(resampled, mask, feature_set, resampledPixelSpacing=None)


def disagreements(features, expected, feature_set="wavelet"):
    assert list(expected) == feature_names(feature_set)
    return {
        name: (float(ours), theirs)
        for (name, theirs), ours in zip(expected.items(), features, strict=True)
        if not np.isclose(ours, theirs, rtol=RELATIVE, atol=FLOOR)
    }
