"""Phantoms in which each modality, and each site, holds a part of the signal."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk  # noqa: N813

from tests.support import run

DEEP = {"network": {"restransnet": {"preset": "small"}}, "crop": {"size": 16, "slices": 1}}
SHIFT = 1.2
"""Between the classes, in SDs: one cue alone has an AUC of 0.80, and the three together 0.93."""
WEAK_COLUMNS, WEAK_SHIFT = 20, 0.35


def phantom(folder, sizes, seed):
    """Radiomics cannot see the surroundings' cue, and the tumour's lies above the crop's window."""
    rng, count = np.random.default_rng(seed), sum(sizes)
    egfr, pdl1 = np.arange(count) % 2, np.arange(count) // 2 % 2
    around, inside, clinical = rng.normal(size=(3, count)) + SHIFT * egfr
    weak = rng.normal(size=(count, WEAK_COLUMNS)) + WEAK_SHIFT * egfr[:, None]
    table = pd.DataFrame(weak).add_prefix("weak").assign(egfr=egfr, pdl1=pdl1, clinical=clinical)
    table = table.assign(patient_id=np.arange(count), site=np.repeat(list("abc"), sizes))
    roi = np.zeros((7, 24, 24), np.uint8)
    roi[2:5, 9:15, 9:15] = 1
    sitk.WriteImage(sitk.GetImageFromArray(roi), folder / "mask.nii")
    images = [str(folder / f"{row}.nii") for row in range(count)]
    for path, own, other in zip(images, inside, around, strict=True):
        voxels = np.where(roi, 600 + 50 * own, 40 + 30 * other) + rng.normal(0, 20, roi.shape)
        sitk.WriteImage(sitk.GetImageFromArray(voxels.astype(np.int16)), path)
    return table.assign(image=images, mask=str(folder / "mask.nii"), marker=pdl1 + around)


def external_aucs(table, models, train="ab", outcomes=("egfr",)):
    sites = {"train": list(train), "validate": ["c"]}
    plan = {"name": "test", "sites": sites, "outcomes": list(outcomes), "validation": "none"}
    results = run(plan | {"models": models}, table).results
    return {name: model.external.auc for name, model in results.models.items()}


@pytest.mark.parametrize(
    ("sizes", "training", "margin"),
    [
        ((48, 48, 120), {"rounds": 15}, 0),
        pytest.param((120, 120, 300), {}, 0.05, marks=pytest.mark.slow),
    ],
)
def test_the_joint_model_beats_each_modality(tmp_path, sizes, training, margin):
    radiomics, clinical = {"radiomics": "original"}, {"columns": ["clinical"]}
    models = {
        "image": DEEP | {"training": training},
        "radiomics": {"inputs": radiomics, "select": ["lasso"]},
        "clinical": {"inputs": clinical},
        "joint": DEEP | {"training": training, "inputs": radiomics | clinical, "select": ["lasso"]},
    }
    aucs = external_aucs(phantom(tmp_path, sizes, seed=0), models)
    print(aucs)
    joint = aucs.pop("joint")
    assert min(aucs.values()) > 0.65
    assert joint > max(aucs.values()) + margin


def test_a_site_without_pdl1_labels_helps_on_egfr(tmp_path):
    table = phantom(tmp_path, (24, 120, 200), seed=1)
    table["pdl1"] = table.pdl1.mask(table.site == "b")
    models = {"m": DEEP | {"training": {"rounds": 15}, "inputs": {"columns": ["weak*", "marker"]}}}
    helped, alone = (
        external_aucs(rows, models, train, ("egfr", "pdl1"))["m"]
        for rows, train in ((table, "ab"), (table[table.site != "b"], "a"))
    )
    print(helped, alone)
    assert helped > alone + 0.02
