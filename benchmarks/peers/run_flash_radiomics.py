"""flash-radiomics at the named sets' settings, for benchmarks/extraction.py."""

import logging

import SimpleITK as sitk  # noqa: N813
from flash_radiomics import RadiomicsFeatureExtractor
from timing import serve


class Extractor(RadiomicsFeatureExtractor):
    def _get_discretized_buffer(self, *args, **kwargs):
        """Its cache is keyed by memory address, so one filtered image can get another's levels."""
        self._discretization_cache.clear()
        return super()._get_discretized_buffer(*args, **kwargs)

    def _save_extraction_hdf5(self, *args, **kwargs):
        """No other engine is charged for writing a file."""


def extract(image, mask, feature_set, native):
    extractor = Extractor(
        backend="cpu",
        num_threads=1,
        binWidth=25,
        resampledPixelSpacing=[1, 1, 1],
        interpolator="sitkBSpline",
        additionalInfo=False,
    )
    extractor.disableAllFeatures()
    for family in {name.split("_")[1] for name in native}:
        extractor.enableFeatureClassByName(family)
    extractor.enableImageTypes(Wavelet={})
    if feature_set == "all":
        extractor.enableImageTypes(LoG={"sigma": [1.0, 2.0, 3.0]}, Gradient={})
        extractor.enableImageTypes(Square={}, SquareRoot={}, Logarithm={}, Exponential={})
    found = extractor.execute(image, mask)
    return {name: float(found[name]) for name in native if name in found}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    serve(extract)
