"""The native engine against the IBSI's reference values, by family and configuration.

Each CT configuration runs from a parameter file alone. Where it resamples, it runs again on a scan
that SciPy has resampled by the IBSI's rules, which parts preprocessing from the features.
"""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage

from fedmarker.features.parameters import native_settings
from fedmarker.features.radiomics.engine import extract_features
from fedmarker.features.sets import CLASSES, classes_without, feature_names
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case, read_case

DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))

_TAGS = {
    "shape": """morph_pca_elongation morph_pca_flatness morph_pca_least_axis morph_pca_maj_axis - -
        - morph_diam morph_volume morph_pca_min_axis morph_sphericity morph_area_mesh morph_av
        morph_vol_approx""",
    "firstorder": """stat_p10 stat_p90 stat_energy ih_entropy stat_iqr stat_kurt stat_max stat_mad
        stat_mean stat_median stat_min stat_range stat_rmad stat_rms stat_skew - ih_uniformity
        stat_var""",
    "glcm": """auto_corr clust_prom clust_shade clust_tend contrast corr diff_avg diff_entr diff_var
        inv_diff inv_diff_mom inv_diff_mom_norm inv_diff_norm info_corr1 info_corr2 inv_var
        joint_avg energy joint_entr - joint_max sum_avg sum_entr joint_var""",
    "gldm": "dc_entr dcnu dcnu_norm dc_var glnu gl_var hgce hde hdhge hdlge lgce lde ldhge ldlge",
    "glrlm": """glnu glnu_norm gl_var hgre lre lrhge lrlge lgre rl_entr rlnu rlnu_norm r_perc rl_var
        sre srhge srlge""",
    "glszm": """glnu glnu_norm gl_var hgze lze lzhge lzlge lgze zsnu zsnu_norm sze szhge szlge
        zs_entr z_perc zs_var""",
    "ngtdm": "busyness coarseness complexity contrast strength",
}
"""The IBSI's tag for each feature of CLASSES, or a dash where it has none."""
_FORMS = {
    "glcm": "cm_{}_{}_avg",
    "gldm": "ngl_{}_{}",
    "glrlm": "rlm_{}_{}_avg",
    "glszm": "szm_{}_{}",
    "ngtdm": "ngt_{}_{}",
}
_LINEAR = {"interpolator": "sitkLinear", "resampledPixelSpacing": [2, 2, 2]}
_IN_SLICES = {"force2D": True, "resegmentRange": [-500, 400]}
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "Digital, 3D": {"binWidth": 1},
    "Digital, 2.5D": {"binWidth": 1, "force2D": True},
    "A": {**_IN_SLICES, "binWidth": 25},
    "B": {**_IN_SLICES, **_LINEAR, "resampledPixelSpacing": [2, 2, 0], "binCount": 32},
    "C": {**_LINEAR, "resegmentRange": [-1000, 400], "binWidth": 25},
    "D": {**_LINEAR, "resegmentRange": [-3, 3], "resegmentMode": "sigma", "binCount": 32},
}


class Comparison(NamedTuple):
    family: str
    name: str
    value: float
    reference: float
    tolerance: float

    def agrees(self) -> bool:
        """The references have three significant digits."""
        gap = min(abs(value - self.reference) for value in (self.value, float(f"{self.value:.3g}")))
        return gap <= self.tolerance * (1 + 1e-9)


def compare(data: Path, configuration: str, ibsi_grid: bool = False) -> Iterator[Comparison]:
    digital = configuration.startswith("Digital")
    folder = data / ("ibsi-digital-phantom" if digital else "ibsi-ct-phantom")
    table = "digital_phantom" if digital else f"config_{configuration}"
    with (folder / f"ibsi_1_reference_values_{table}.csv").open(encoding="utf-8-sig") as file:
        rows = {row["tag"]: row for row in csv.DictReader(file)}
    case = read_case(
        CaseFiles(folder / "nifti/image/phantom.nii.gz", folder / "nifti/mask/mask.nii.gz")
    )
    setting = dict(CONFIGURATIONS[configuration])
    if ibsi_grid:
        case = _on_ibsi_grid(case, setting.pop("resampledPixelSpacing"))
    classes = dict.fromkeys(classes_without("shape2D"))
    settings = native_settings({"setting": setting, "featureClass": classes}, configuration)
    values = dict(zip(feature_names(settings), extract_features(case, settings), strict=True))
    for family, tags in _TAGS.items():
        for name, tag in zip(CLASSES[family], tags.split(), strict=True):
            if tag != "-":
                row = rows[
                    _FORMS.get(family, "{}").format(tag, "2_5D" if setting.get("force2D") else "3D")
                ]
                limits = float(row["reference value"]), float(row["tolerance"])
                yield Comparison(family, name, values[f"original_{family}_{name}"], *limits)


def _on_ibsi_grid(case: Case, spacing_mm: list[float]) -> Case:
    """Grids share their centre, values are rounded, and the mask is interpolated and cut at 0.5."""
    old, size = np.array(case.image.GetSpacing()), np.array(case.image.GetSize())
    new = np.where(spacing_mm, spacing_mm, old)
    axes = [
        (length - 1) / 2 + (np.arange(count) - (count - 1) / 2) * stride
        for length, count, stride in zip(size, np.ceil(size * old / new), new / old, strict=True)
    ]
    points = np.meshgrid(*axes[::-1], indexing="ij")
    scan, mask = (
        ndimage.map_coordinates(sitk.GetArrayFromImage(part), points, float, 1, "nearest")
        for part in (case.image, case.mask())
    )
    roi = mask.round(9) >= 0.5  # every third slice lies halfway between two old ones
    image, box = sitk.GetImageFromArray(scan.round()), bounding_box(roi)
    image.SetSpacing(new.tolist())
    assert box is not None
    return Case(image, roi[box], box)


def table(data: Path) -> list[str]:
    """Markdown rows: how many features agree, of those that have a reference value."""
    runs = [(name, False) for name in CONFIGURATIONS] + [(name, True) for name in "BCD"]
    lines = []
    for configuration, ibsi_grid in runs:
        found = list(compare(data, configuration, ibsi_grid))
        groups = [[one for one in found if one.family == family] for family in _TAGS] + [found]
        counts = [f"{sum(one.agrees() for one in group)}/{len(group)}" for group in groups]
        title = configuration + ", resampled beforehand" * ibsi_grid
        lines.append(f"| {' | '.join([title, *counts])} |")
    return lines


if __name__ == "__main__":
    print(f"| Configuration | {' | '.join(_TAGS)} | All |", "|---" * 9 + "|", sep="\n")
    print(*table(DATA), sep="\n")
