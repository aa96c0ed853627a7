import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fedmarker.study.validation import Validation


@given(st.integers(0, 99), st.integers(1, 8), st.sampled_from([0.1, 0.2, 0.3, 0.5]))
def test_a_holdout_has_its_share_of_each_class_however_many_outcomes(seed, outcomes, share):
    labels = np.random.default_rng(seed).integers(-1, 2, size=(outcomes, 90))
    ids = [f"p{number}" for number in range(90)]
    held = Validation(holdout=share).assign(ids, labels, seed=seed, inner=False) == 0
    for label in (-1, 0, 1):
        members = labels[0] == label
        assert held[members].sum() == round(members.sum() * share)
