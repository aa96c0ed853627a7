"""pictologics' nearest match to the set `wavelet`, for benchmarks/extraction.py.

It follows the IBSI's definitions, so its values are not PyRadiomics'. It lacks the other filters.
"""

import itertools
import math

from pictologics import RadiomicsPipeline
from timing import serve

RESAMPLE = {"step": "resample", "params": {"new_spacing": (1, 1, 1), "interpolation": "cubic"}}
FAMILIES = ["intensity", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]


def steps(band, lowest):
    """Its bins need a start. At the ROI's minimum it has as many levels as the other engines."""
    wavelet = {"type": "wavelet", "wavelet": "coif1", "level": 1, "decomposition": band}
    bins = {"method": "FBS", "bin_width": 25, "min_val": lowest // 25 * 25}
    families = FAMILIES if band else [*FAMILIES, "morphology"]
    return [
        RESAMPLE,
        *([{"step": "filter", "params": wavelet}] if band else []),
        {"step": "discretise", "params": bins},
        {"step": "extract_features", "params": {"families": families}},
    ]


def extract(image, mask, feature_set, native):
    bands = {f"wavelet-{b}": b for b in map("".join, itertools.product("LH", repeat=3))}
    images = {"original": None, **bands}
    pipeline = RadiomicsPipeline(load_standard=False)
    for name, band in images.items():
        pipeline.add_config(name, steps(band, native[f"{name}_firstorder_Minimum"]))
    found = pipeline.run(image, mask, config_names=list(images))
    values = {f"{name}_{k}": float(v) for name in images for k, v in found[name].items()}
    if sum(map(math.isnan, values.values())) > len(values) / 20:  # how it reports a failed step
        raise RuntimeError(f"pictologics gave NaN for {image}.")
    return values


if __name__ == "__main__":
    serve(extract)
