"""Tiny scans whose tumour is brighter in the positive class."""

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.cropping import cut_phases
from tests.support import cohort


def cut_views(case, crop):
    return cut_phases([case], crop)


def scan_cohort(folder, sizes=(24, 16, 20)):
    """Tumours span 1 to 4 slices, so patients have different numbers of views."""
    table, rng = cohort(0, sizes, features=3), np.random.default_rng(0)
    for row in table.itertuples():
        roi = np.zeros((8, 20, 20), np.uint8)
        roi[2 : 3 + rng.integers(4), 6:14, 6:14] = 1
        voxels = rng.normal(0, 20, roi.shape) + roi * (40 + 100 * row.y)
        for name, array in (("image", voxels.astype(np.int16)), ("mask", roi)):
            path = folder / f"{row.patient_id}-{name}.nii"
            sitk.WriteImage(sitk.GetImageFromArray(array), path)
            table.loc[row.Index, name] = str(path)
    return table


def network_plan(training=None, *, train="ab", validate="c", model=None, **more):
    network = {
        "network": {"restransnet": {"preset": "small"}},
        "crop": {"size": 16, "slices": 3},
        "training": {"rounds": 3, **(training or {})},
        **(model or {}),
    }
    return {
        "name": "test",
        "sites": {"train": list(train), "validate": list(validate)},
        "outcome": {"column": "y", "positive": 1},
        "validation": "none",
        "models": {"m": network},
        **more,
    }
