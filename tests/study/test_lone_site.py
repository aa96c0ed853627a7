"""A lone training site sends no sums, so its approval text names what its models hold."""

import pytest

from tests.node.test_approval import Hospitals, plan

PARTS = ("Prototypes", "mean and variance", "covariances", "Trees", "odds ratios", "each candidate")
SEARCH = {"classifier": ["rbf_svm", "qda", "xgboost"], "select": "screen"}


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ({}, ()),
        ({"classifier": "knn"}, ("Prototypes",)),
        ({"classifier": "decision_tree"}, ("Trees",)),
        ({"search": SEARCH}, PARTS),
    ],
)
def test_the_steward_reads_what_the_finished_models_hold(tmp_path, model, named):
    (notice,) = Hospitals(tmp_path).agree(plan(model, train="a"), "a")
    assert tuple(part for part in PARTS if part in notice) == named
