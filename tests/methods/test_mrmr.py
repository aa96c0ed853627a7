import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import scale

from tests.support import cohort, plan_for, run


def pooled_mrmr(x, y, count):
    levels = np.digitize(scale(x), [-0.5, 0.5]).T
    chosen = []

    def merit(column):
        shared = [mutual_info_score(levels[column], levels[other]) for other in chosen]
        return round(mutual_info_score(levels[column], y) - np.mean(shared or [0]), 12)

    while len(chosen) < count:
        chosen.append(max((c for c in range(len(levels)) if c not in chosen), key=merit))
    return chosen


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.lists(st.integers(10, 60), min_size=1, max_size=4))
def test_chooses_the_pooled_features_in_order(seed, sizes):
    table = cohort(seed, sizes, features=20)
    table["x19"] = table.x0
    plan = plan_for({"select": [{"mrmr": 7}]}, train=table.site.unique(), validation="none")
    expected = pooled_mrmr(table.filter(regex="^x"), table.y, 7)
    assert run(plan, table).results.models["m"].features == [f"x{index}" for index in expected]
