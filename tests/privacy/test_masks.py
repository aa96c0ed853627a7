import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from fedmarker.errors import LocalError
from fedmarker.federation.envelope import Reply
from fedmarker.federation.sums import pack, total
from fedmarker.federation.wire import MalformedError, decode
from fedmarker.privacy.masks import Masker, public_key
from tests.support import cohort, plan_for, run_recorded


def maskers(count):
    keys = {f"site-{index}": bytes([index + 1]) * 32 for index in range(count)}
    peers = {name: public_key(key) for name, key in keys.items()}
    return [Masker(name, key, peers) for name, key in keys.items()]


def masked_total(sites):
    pairs = zip(maskers(len(sites)), sites, strict=True)
    return total([masker.mask(pack([sums]), b"round") for masker, sums in pairs])[0]


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 10]))
def test_masked_totals_equal_exact_ones(seed, count):
    rng = np.random.default_rng(seed)
    scales = np.logspace(-13, 36, 50)  # the squares of features from 1e-6 to 1e17, and beyond
    sites = [
        (
            rng.normal(size=50) * scales,
            rng.integers(-(10**15), 10**15, (2, 3)),
            rng.integers(-(10**8), 10**8, 70_000, np.int32),
        )
        for _ in range(count)
    ]
    floats, longs, ints = masked_total(sites)
    exact = [math.fsum(site[0][index] for site in sites) for index in range(50)]
    np.testing.assert_allclose(floats, exact, rtol=1e-9, atol=0)
    assert (longs == sum(site[1] for site in sites)).all()
    assert (ints == sum(site[2] for site in sites)).all()


def test_the_most_sites_do_not_overflow():
    (floats,) = masked_total([(np.array([3e38, -3e38, 0.1]),)] * 100)
    np.testing.assert_allclose(floats, [3e40, -3e40, 10], rtol=1e-15)


def test_a_masked_reply_is_uniform_and_new_each_round():
    packed = pack([(np.zeros(5000), np.zeros(200_000, np.int32))])
    first, second = (maskers(3)[1].mask(packed, context) for context in (b"1", b"2"))
    limb_bytes = first.float64.view(np.uint8).reshape(-1, 8)[:, :7]
    for content in (limb_bytes.ravel(), first.int32.view(np.uint8)):
        assert chisquare(np.bincount(content)).pvalue > 1e-3
    assert (first.int32 == second.int32).mean() < 1e-3


@pytest.mark.parametrize("values", [np.array([1e39]), np.array([2**30 + 1], np.int32)])
def test_overflow_is_refused(values):
    with pytest.raises(LocalError, match="too large"):
        masked_total([(values,), (values,)])


def test_a_missing_site_or_another_request_gives_no_total():
    packed = pack([(np.ones(3),)])
    a, b, c = maskers(3)
    pair = [a.mask(packed, b"1"), b.mask(packed, b"1")]
    for parts in (pair, [*pair, c.mask(packed, b"2")]):
        with pytest.raises(MalformedError, match="did not cancel"):
            total(parts)


def leaves(tree):
    if not isinstance(tree, dict | list | tuple):
        return [tree] if isinstance(tree, int | float) else []
    return [
        leaf for own in (tree.values() if isinstance(tree, dict) else tree) for leaf in leaves(own)
    ]


def test_a_study_is_masked_by_default_and_equals_a_plain_one():
    table = cohort(0)
    table["x1"] *= 1e13
    table["x2"] *= 1e-6
    model = {"harmonize": "combat", "select": ["lasso"]}
    masked, transport = run_recorded(plan_for(model), table)
    plain, _ = run_recorded(plan_for(model, masking=False), table)
    sums = [decode(replies["a"], Reply).sums for _, replies in transport.rounds]
    assert {packed.masked for packed in sums if packed} == {True}
    ours, theirs = masked.results.models["m"], plain.results.models["m"]
    assert ours.coefficients == pytest.approx(theirs.coefficients, rel=1e-9)
    assert (ours.cv.auc, ours.cv.auc_ci) == (theirs.cv.auc, theirs.cv.auc_ci)
    assert leaves(ours.cv.model_dump()) == pytest.approx(leaves(theirs.cv.model_dump()), rel=1e-6)
