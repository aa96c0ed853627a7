"""An ROI's grey levels, laid out so that a neighbour is a fixed step away."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.sets import MAX_LEVELS, Filter

DIRECTIONS = np.array([d for d in itertools.product((-1, 0, 1), repeat=3) if d > (0, 0, 0)])
"""One of each opposite pair of the 26 neighbours, as z, y, x."""


@dataclass(frozen=True)
class Layout:
    """The ROI's box, padded by one voxel and flattened. All filtered images share it."""

    size: int
    voxels: np.ndarray
    """The ROI's places in the padded box, ascending."""
    in_box: np.ndarray
    """The same voxels' places in the box without padding."""
    steps: np.ndarray
    """The distance to the neighbour in each of DIRECTIONS."""
    has_runs: np.ndarray
    """For each direction, whether some line holds two ROI voxels, adjacent or not."""
    longest_side: int

    @classmethod
    def of(cls, roi: np.ndarray, slice_axis: int | None = None) -> "Layout":
        """With `slice_axis`, a blank slice parts the slices, so neighbours share a slice."""
        if slice_axis is not None:
            parted = cls.of(np.insert(roi, range(1, roi.shape[slice_axis]), False, slice_axis))
            return replace(
                parted,
                in_box=np.flatnonzero(roi),
                has_runs=parted.has_runs & (DIRECTIONS[:, slice_axis] == 0),
            )
        padded = np.pad(np.ascontiguousarray(roi), 1)
        return cls(
            size=padded.size,
            voxels=np.flatnonzero(padded).astype(np.uint32),
            in_box=np.flatnonzero(roi),
            steps=(DIRECTIONS @ padded.strides).astype(np.uint32),
            has_runs=np.array([_shares_a_line(roi, *direction) for direction in DIRECTIONS]),
            longest_side=max(roi.shape),
        )


@dataclass(frozen=True)
class Levels:
    """Only the grey levels that occur are numbered, from 1; 0 stands for outside the ROI."""

    layout: Layout
    ranks: np.ndarray
    """Each place's number."""
    greys: np.ndarray
    """The grey level of number 1, 2, and so on."""
    counts: np.ndarray
    """Their voxel counts."""


def discretize(values: np.ndarray, low: float, high: float, layout: Layout, bins: Filter) -> Levels:
    """Bins of a width have their edges at its multiples; the one that holds `low` is level 1."""
    width = bins.bin_width
    if not bins.bin_count and not high // width - low // width < MAX_LEVELS:
        raise _too_many_levels(low, high, width)
    if bins.bin_count or width % 1:
        numbers = np.digitize(values, _rounded_edges(values, bins)).clip(1, MAX_LEVELS)
        return Levels(layout, *_rank(numbers.astype(float), 1.0, 1.0, layout.voxels, layout.size))
    doubles = values.astype(np.float64, copy=False)
    return Levels(layout, *_rank(doubles, low // width, width, layout.voxels, layout.size))


def _rounded_edges(values: np.ndarray, bins: Filter) -> np.ndarray:
    """Lower edges that are not whole numbers, rounded in the image's precision as PyRadiomics'."""
    precision = values.dtype if values.dtype.kind == "f" else float
    low, high = np.array([values.min(), values.max()], precision)
    if not bins.bin_count:
        return np.arange(low - low % bins.bin_width, high + 2 * bins.bin_width, bins.bin_width)
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges: np.ndarray = np.linspace(low, high, bins.bin_count + 1)[:-1]
    return edges


def _too_many_levels(low: float, high: float, width: float) -> CaseError:
    return CaseError(
        "too_many_grey_levels",
        f"The ROI's values, raw or filtered, run from {low:g} to {high:g}: over {MAX_LEVELS} "
        f"bins of width {width:g}. Check that the scan is in Hounsfield units, or that the bin "
        "width suits it.",
    )


@kernel
def _rank(
    values: np.ndarray, first_bin: float, width: float, voxels: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bins = np.empty(len(values), np.uint16)
    for i in range(len(values)):
        index = np.floor(values[i] / width)
        bins[i] = np.int32(index - (index * width > values[i]) - first_bin)
    histogram = np.zeros(MAX_LEVELS, np.uint32)
    for i in range(len(bins)):
        histogram[bins[i]] += 1
    rank_of = np.empty(MAX_LEVELS, np.uint16)
    greys, counts = np.empty(MAX_LEVELS), np.empty(MAX_LEVELS)
    present = 0
    for level in range(MAX_LEVELS):
        if histogram[level]:
            greys[present], counts[present] = level + 1, histogram[level]
            present += 1
            rank_of[level] = present
    ranks = np.zeros(size, np.uint16)
    for i in range(len(bins)):
        ranks[voxels[i]] = rank_of[bins[i]]
    return ranks, greys[:present], counts[:present]


@kernel
def _shares_a_line(roi: np.ndarray, dz: int, dy: int, dx: int) -> bool:
    depth, height, width = roi.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                k, j, i = z + dz, y + dy, x + dx
                while roi[z, y, x] and 0 <= k < depth and 0 <= j < height and 0 <= i < width:
                    if roi[k, j, i]:
                        return True
                    k, j, i = k + dz, j + dy, i + dx
    return False
