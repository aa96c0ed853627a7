"""The named feature sets: their settings, names and order. This module loads no engine."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

FeatureSet = Literal["original", "wavelet", "all"]

ENGINE_VERSION = 1
"""Raise it whenever a change to reading or extraction can alter a value: it keys the cache."""
SPACING_MM = 1.0
BIN_WIDTH = 25.0
WAVELET = "coif1"
WAVELET_BANDS = ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH", "LLL")
"""Low or high pass along x, y and z."""
LOG_SIGMAS_MM = (1.0, 2.0, 3.0)
"""A wider kernel would draw much of its value from beyond the margin kept around the ROI."""
IMAGE_TYPES = (
    *("Original", "Wavelet", "LoG"),
    *("Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"),
)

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
CLASSES = {name: tuple(names.split()) for name, names in {"shape": SHAPE, **FAMILIES}.items()}


@dataclass(frozen=True)
class Filter:
    """One of IMAGE_TYPES, and how its values are binned."""

    kind: str
    sigmas_mm: tuple[float, ...] = LOG_SIGMAS_MM
    bin_width: float = BIN_WIDTH
    bin_count: int | None = None
    """Takes the place of `bin_width`."""
    energy_shift: float = 0.0

    def images(self) -> list[str]:
        if self.kind == "Wavelet":
            return [f"wavelet-{band}" for band in WAVELET_BANDS]
        if self.kind == "LoG":
            return [f"log-sigma-{sigma}-mm-3D".replace(".", "-") for sigma in self.sigmas_mm]
        return [self.kind.lower()]


@dataclass(frozen=True)
class Settings:
    """All that the engine can vary. The defaults are those of the named sets."""

    filters: tuple[Filter, ...]
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=CLASSES.copy)
    spacing_mm: tuple[float, ...] = (SPACING_MM,) * 3
    """Along x, y and z; 0 keeps the scan's."""
    interpolator: str = "sitkBSpline"
    pad: int | None = 5
    """New voxels kept around the ROI, for the filters. None keeps the whole scan."""
    normalize_scale: float | None = None
    """None leaves the scan's values as they are."""
    outlier_sds: float | None = None
    resegment_range: tuple[float, ...] | None = None
    resegment_mode: str = "absolute"
    resegment_shape: bool = False


SETS: dict[str, Settings] = {
    name: Settings(tuple(map(Filter, kinds)))
    for name, kinds in (
        ("original", IMAGE_TYPES[:1]),
        ("wavelet", IMAGE_TYPES[:2]),
        ("all", IMAGE_TYPES),
    )
}


def settings_of(features: FeatureSet | Settings) -> Settings:
    return SETS[features] if isinstance(features, str) else features


def feature_names(features: FeatureSet | Settings) -> list[str]:
    """PyRadiomics' names, in its order."""
    settings = settings_of(features)
    return [f"original_shape_{name}" for name in settings.classes.get("shape", ())] + [
        f"{image}_{family}_{name}"
        for chosen in settings.filters
        for image in chosen.images()
        for family, names in settings.classes.items()
        if family != "shape"
        for name in names
    ]


def fingerprint(feature_set: FeatureSet) -> str:
    """Equal wherever the same files give the same features."""
    settings = [ENGINE_VERSION, SPACING_MM, BIN_WIDTH, WAVELET, feature_names(feature_set)]
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
