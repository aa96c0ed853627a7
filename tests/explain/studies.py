"""A phantom whose signal lies in the tumour's rim, and the command run on a study's models."""

import numpy as np
import pandas as pd
import SimpleITK as sitk  # noqa: N813

from fedmarker.federation.wire import encode
from fedmarker_client.commands.predict import predict
from tests.support import cohort

RIM_MM = 2.5


def rim_scan(rng, positive):
    """Size, core and surroundings are drawn alike in both classes. Only the rim enhances."""
    z, y, x = np.ogrid[:7, :44, :44]
    radius, depth = rng.uniform(7, 12), np.hypot(y - 21.5, x - 21.5)
    roi = (depth <= radius) & (abs(z - 3) <= rng.integers(2))
    rim = roi & (depth > radius - RIM_MM)
    hu = rng.normal(20, 15, roi.shape) + roi * rng.uniform(20, 50) + rim * 80 * positive
    return [sitk.GetImageFromArray(a) for a in (hu.astype(np.int16), roi.astype(np.uint8))]


def rim_cohort(folder, sizes=(20, 20, 8)):
    table, rng = cohort(0, sizes, features=3), np.random.default_rng(0)
    for row in table.itertuples():
        for name, image in zip(("image", "mask"), rim_scan(rng, row.y), strict=True):
            table.loc[row.Index, name] = path = str(folder / f"{row.patient_id}-{name}.nii")
            sitk.WriteImage(image, path)
    return table


def save(folder, model):
    (folder / "m.fedmarker").write_bytes(encode(model))
    return folder / "m.fedmarker"


def explain(folder, model, patients, background=None):
    """Returns the scores, and the folder of explanations."""
    options = {"data": folder / "new.csv", "out": folder / "scores.csv", "explain": folder / "why"}
    patients.to_csv(options["data"], index=False)
    if background is not None:
        background.to_csv(options.setdefault("background", folder / "others.csv"), index=False)
    predict(save(folder, model), **options)
    return pd.read_csv(options["out"]), options["explain"]
