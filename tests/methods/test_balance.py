"""SMOTE's rows, and that neither it nor class weights reach held-out patients."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from fedmarker.methods.balance import balanced
from fedmarker.methods.view import Balance, Frame
from tests.support import cohort, plan_for, run


def frame_of(values, labels):
    frame = Frame.unlabelled(values, np.full(len(values), "a"))
    return Frame(**vars(frame) | {"labels": np.int8(labels)})


def smote(frame, factors, min_cell=3):
    balance = Balance(factors=np.array(factors), neighbours=3)
    return balanced(frame, balance, min_cell, np.random.default_rng(0))


@given(st.integers(0, 99))
def test_each_row_lies_between_a_patient_and_a_near_one_of_their_class(seed):
    values, labels = np.random.default_rng(seed).normal(size=(30, 4)), np.arange(30) < 8
    frame = smote(frame_of(values, labels), [1, 22 / 8])
    assert np.bincount(frame.labels).tolist() == [22, 22]
    assert np.array_equal(frame.values[frame.real], values)
    own = values[labels]
    ends = own[NearestNeighbors(n_neighbors=3).fit(own).kneighbors()[1]]
    for row in frame.values[~frame.real]:
        first, second, whole = (
            np.linalg.norm(a - b, axis=-1)
            for a, b in ((own[:, None], row), (row, ends), (own[:, None], ends))
        )
        assert (first + second - whole).min() < 1e-9
    backwards = smote(frame_of(values[::-1], labels[::-1]), [1, 22 / 8])
    assert np.array_equal(backwards.values[30:], frame.values[30:])


@pytest.mark.parametrize(("rare", "factor"), [(2, 10), (10, 1.2)])
def test_no_rows_are_made_from_or_as_a_small_group(rare, factor):
    frame = frame_of(np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) < rare)
    assert smote(frame, [1, factor]).real.all()


@pytest.mark.parametrize(
    "model", [{"resample": "smote"}, {"classifier": {"logistic": {"class_weight": "balanced"}}}]
)
def test_balancing_moves_the_threshold_and_evaluates_real_patients_only(model):
    table = cohort(0, sizes=(120, 120, 120)).query("y == 0 or index % 3 == 0")
    results = run(plan_for(model, train="ab", validate="c"), table).results.models["m"]
    assert results.threshold == pytest.approx(0.5, abs=0.01)
    assert (results.cv.n, results.external.n) == (160, 80)
