"""The named feature sets: their settings, names and order. This module loads no engine."""

import hashlib
import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

FeatureSet = Literal["original", "wavelet", "all"]
Mode = Literal["3d", "2d", "three_slices"]

ENGINE_VERSION = 1
"""Raise it whenever a change to reading or extraction can alter a value: it keys the cache."""
SPACING_MM = 1.0
BIN_WIDTH = 25.0
MAX_LEVELS = 4096
WAVELET = "coif1"
LOG_SIGMAS_MM = (1.0, 2.0, 3.0)
"""A wider kernel would draw much of its value from beyond the margin kept around the ROI."""
IMAGE_TYPES = (
    *("Original", "Wavelet", "LoG"),
    *("Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"),
)

SHAPE = """Elongation Flatness LeastAxisLength MajorAxisLength Maximum2DDiameterColumn
    Maximum2DDiameterRow Maximum2DDiameterSlice Maximum3DDiameter MeshVolume MinorAxisLength
    Sphericity SurfaceArea SurfaceVolumeRatio VoxelVolume"""
SHAPE_2D = """Elongation MajorAxisLength MaximumDiameter MeshSurface MinorAxisLength Perimeter
    PerimeterSurfaceRatio PixelSurface Sphericity"""
SHAPES = {"shape": SHAPE, "shape2D": SHAPE_2D}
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
CLASSES = {name: tuple(names.split()) for name, names in {**SHAPES, **FAMILIES}.items()}


def classes_without(left_out: str) -> dict[str, tuple[str, ...]]:
    return {family: names for family, names in CLASSES.items() if family != left_out}


def wavelet_band_names(dimensions: int) -> list[str]:
    """Low or high pass along x, y and z, or along the two of them in a plane."""
    low, *others = map("".join, itertools.product("LH", repeat=dimensions))
    return [*others, low]


@dataclass(frozen=True)
class Filter:
    """One of IMAGE_TYPES, and how its values are binned."""

    kind: str
    sigmas_mm: tuple[float, ...] = LOG_SIGMAS_MM
    bin_width: float = BIN_WIDTH
    bin_count: int | None = None
    """Takes the place of `bin_width`."""
    energy_shift: float = 0.0

    def images(self, dimensions: int = 3) -> list[str]:
        if self.kind == "Wavelet":
            return [f"wavelet-{band}" for band in wavelet_band_names(dimensions)]
        if self.kind == "LoG":
            return [f"log-sigma-{sigma}-mm-3D".replace(".", "-") for sigma in self.sigmas_mm]
        return [self.kind.lower()]


@dataclass(frozen=True)
class Settings:
    """All that the engine can vary. The defaults are those of the named sets."""

    filters: tuple[Filter, ...]
    classes: Mapping[str, tuple[str, ...]] = field(
        default_factory=lambda: classes_without("shape2D")
    )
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
    slice_axis: int | None = None
    """Of z, y, x: textures and wavelets stay within the slices across it. None works in 3D."""


SETS: dict[str, Settings] = {
    name: Settings(tuple(map(Filter, kinds)))
    for name, kinds in (
        ("original", IMAGE_TYPES[:1]),
        ("wavelet", IMAGE_TYPES[:2]),
        ("all", IMAGE_TYPES),
    )
}


def settings_of(features: FeatureSet | Settings, mode: Mode = "3d") -> Settings:
    """A mode alters the settings of a named set only."""
    if not isinstance(features, str):
        return features
    if mode == "2d":
        return replace(SETS[features], classes=classes_without("shape"), slice_axis=0)
    return SETS[features]


def feature_names(features: FeatureSet | Settings) -> list[str]:
    """PyRadiomics' names, in its order."""
    settings = settings_of(features)
    dimensions = 3 if settings.slice_axis is None else 2
    images = [image for chosen in settings.filters for image in chosen.images(dimensions)]
    return column_names(images, settings.classes)


def column_names(images: list[str], classes: Mapping[str, tuple[str, ...]]) -> list[str]:
    return [
        f"original_{family}_{name}" for family in SHAPES for name in classes.get(family, ())
    ] + [
        f"{image}_{family}_{name}"
        for image in images
        for family, names in classes.items()
        if family not in SHAPES
        for name in names
    ]


def fingerprint(feature_set: FeatureSet) -> str:
    """Equal wherever the same files give the same features."""
    settings = [ENGINE_VERSION, SPACING_MM, BIN_WIDTH, WAVELET, feature_names(feature_set)]
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
