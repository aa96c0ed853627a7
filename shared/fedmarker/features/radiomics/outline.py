"""2D shape features, from one slice's pixels and its marching-squares outline."""

import math

import numpy as np

from fedmarker.errors import CaseError


def outline_features(roi: np.ndarray, spacing: np.ndarray, slice_axis: int) -> np.ndarray:
    """`roi` is cropped to its bounding box. Axes are z, y, x."""
    from scipy.spatial import ConvexHull, distance

    if roi.shape[slice_axis] > 1:
        raise CaseError(
            "roi_not_flat",
            f"shape2D needs an ROI of one slice, and this has {roi.shape[slice_axis]}. Use the "
            "mode 2d, or write a featureClass without shape2D.",
        )
    pixels, pixel_mm = np.pad(roi.squeeze(slice_axis), 1), np.delete(spacing, slice_axis)
    a, b, c, d = pixels[:-1, :-1], pixels[:-1, 1:], pixels[1:, :-1], pixels[1:, 1:]
    halved_down, halved_across = (a == c) & (b == d) & (a != b), (a == b) & (c == d) & (a != c)
    corners = np.bincount(np.sum([a, b, c, d], axis=0).ravel(), minlength=5)
    # Pixels that meet at a corner only get outlines of their own.
    saddles = corners[2] - halved_down.sum() - halved_across.sum()
    cut_off, filled_in = corners[1] + 2 * saddles, corners[3]

    pixel_area = pixels.sum() * pixel_mm.prod()
    area = pixel_area + (filled_in - cut_off) * pixel_mm.prod() / 8
    perimeter = (cut_off + filled_in) * math.hypot(*pixel_mm) / 2
    perimeter += pixel_mm @ [halved_down.sum(), halved_across.sum()]

    crossings = [np.argwhere(np.diff(pixels, axis=k)) + np.eye(2)[k] / 2 for k in range(2)]
    vertices = np.concatenate(crossings) * pixel_mm
    diameter = distance.pdist(vertices[ConvexHull(vertices).vertices]).max()
    covariance = np.cov((np.argwhere(pixels) * pixel_mm).T, bias=True)
    minor, major = 4 * np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
    return np.array(
        [
            *(minor / major, major, diameter, area, minor, perimeter, perimeter / area),
            *(pixel_area, 2 * math.sqrt(math.pi * area) / perimeter),
        ]
    )
