"""The named feature sets: their settings, names and order. This module loads no engine."""

import hashlib
import json
from typing import Literal

FeatureSet = Literal["original", "wavelet"]

ENGINE_VERSION = 1
"""Raise it whenever a change to reading or extraction can alter a value: it keys the cache."""
SPACING_MM = 1.0
BIN_WIDTH = 25.0
WAVELET = "coif1"
WAVELET_BANDS = ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH", "LLL")
"""Low or high pass along x, y and z."""

SHAPE = """Elongation Flatness LeastAxisLength MajorAxisLength Maximum2DDiameterColumn
    Maximum2DDiameterRow Maximum2DDiameterSlice Maximum3DDiameter MeshVolume MinorAxisLength
    Sphericity SurfaceArea SurfaceVolumeRatio VoxelVolume"""
FAMILIES = {
    "firstorder": """10Percentile 90Percentile Energy Entropy InterquartileRange Kurtosis Maximum
        MeanAbsoluteDeviation Mean Median Minimum Range RobustMeanAbsoluteDeviation
        RootMeanSquared Skewness TotalEnergy Uniformity Variance""",
    "glcm": """Autocorrelation ClusterProminence ClusterShade ClusterTendency Contrast Correlation
        DifferenceAverage DifferenceEntropy DifferenceVariance Id Idm Idmn Idn Imc1 Imc2
        InverseVariance JointAverage JointEnergy JointEntropy MCC MaximumProbability SumAverage
        SumEntropy SumSquares""",
    "gldm": """DependenceEntropy DependenceNonUniformity DependenceNonUniformityNormalized
        DependenceVariance GrayLevelNonUniformity GrayLevelVariance HighGrayLevelEmphasis
        LargeDependenceEmphasis LargeDependenceHighGrayLevelEmphasis
        LargeDependenceLowGrayLevelEmphasis LowGrayLevelEmphasis SmallDependenceEmphasis
        SmallDependenceHighGrayLevelEmphasis SmallDependenceLowGrayLevelEmphasis""",
    "glrlm": """GrayLevelNonUniformity GrayLevelNonUniformityNormalized GrayLevelVariance
        HighGrayLevelRunEmphasis LongRunEmphasis LongRunHighGrayLevelEmphasis
        LongRunLowGrayLevelEmphasis LowGrayLevelRunEmphasis RunEntropy RunLengthNonUniformity
        RunLengthNonUniformityNormalized RunPercentage RunVariance ShortRunEmphasis
        ShortRunHighGrayLevelEmphasis ShortRunLowGrayLevelEmphasis""",
    "glszm": """GrayLevelNonUniformity GrayLevelNonUniformityNormalized GrayLevelVariance
        HighGrayLevelZoneEmphasis LargeAreaEmphasis LargeAreaHighGrayLevelEmphasis
        LargeAreaLowGrayLevelEmphasis LowGrayLevelZoneEmphasis SizeZoneNonUniformity
        SizeZoneNonUniformityNormalized SmallAreaEmphasis SmallAreaHighGrayLevelEmphasis
        SmallAreaLowGrayLevelEmphasis ZoneEntropy ZonePercentage ZoneVariance""",
    "ngtdm": "Busyness Coarseness Complexity Contrast Strength",
}


def feature_names(feature_set: FeatureSet) -> list[str]:
    """PyRadiomics' names, in its order."""
    images = ["original"]
    if feature_set == "wavelet":
        images += [f"wavelet-{band}" for band in WAVELET_BANDS]
    return [f"original_shape_{name}" for name in SHAPE.split()] + [
        f"{image}_{family}_{name}"
        for image in images
        for family, names in FAMILIES.items()
        for name in names.split()
    ]


def fingerprint(feature_set: FeatureSet) -> str:
    """Equal wherever the same files give the same features."""
    settings = [ENGINE_VERSION, SPACING_MM, BIN_WIDTH, WAVELET, feature_names(feature_set)]
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
