"""No model file holds a training patient's row, whichever classifier made it."""

import re

import numpy as np
import pytest
from safetensors.numpy import load

from fedmarker.federation.wire import encode
from fedmarker.methods.catalog import CLASSIFIERS
from tests.support import cohort, plan_for, run

TABLE = cohort(0, sizes=(40, 30, 25))


def rows_in(model_file, table):
    """Patients whose every value, raw or z-scored, is somewhere in the file, in any order."""
    arrays = load(encode(model_file))
    header = arrays.pop("header").tobytes().decode()
    written = [float(number) for number in re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?", header)]
    numbers = np.concatenate([written, *(array.ravel() for array in arrays.values())])
    raw = table.filter(regex="^x").to_numpy()
    found = (
        np.isclose(rows[..., None], numbers, rtol=1e-6, atol=0).any(axis=2).all(axis=1)
        for rows in (raw, (raw - raw.mean(axis=0)) / raw.std(axis=0))
    )
    return int(np.logical_or(*found).sum())


def saved(classifiers, **more):
    models = {name: {"inputs": {"columns": ["x*"]}, "classifier": name} for name in classifiers}
    return run(plan_for(models=models, validation="none", **more), TABLE).models


@pytest.mark.parametrize("train", ["abc", "a"])
def test_no_classifier_saves_a_row(train):
    table = TABLE[TABLE.site.isin(list(train))]
    found = {name: rows_in(file, table) for name, file in saved(CLASSIFIERS, train=train).items()}
    assert found == dict.fromkeys(CLASSIFIERS, 0)


def test_the_search_finds_every_row_that_knn_keeps_without_min_cell():
    assert rows_in(saved(["knn"], min_cell=1)["knn"], TABLE) == len(TABLE)
