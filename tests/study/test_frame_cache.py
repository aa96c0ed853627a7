from collections import Counter

import numpy as np
import pytest

from fedmarker.methods.combat import Harmonize
from fedmarker.methods.view import Frame
from fedmarker.study import frame_cache
from fedmarker.study.frame_cache import FrameCache
from tests.support import cohort, plan_for, run


@pytest.mark.parametrize(
    ("columns", "options", "computed"),
    [
        (1000, {}, {"before": 1, "after": 1}),
        (1000, {"follows": "before"}, {"before": 2, "after": 1}),
        (200, {"follows": "before"}, {"before": 1, "after": 1}),
        (1000, {"cheap": True}, {"before": 1, "after": 3}),
        (1, {"cheap": True, "follows": "before"}, {"before": 1, "after": 1}),
    ],
)
def test_what_is_kept(monkeypatch, columns, options, computed):
    monkeypatch.setattr(frame_cache, "LARGE_BYTES", 10_000)
    cache, calls = FrameCache(), Counter()

    def ask(key, width, **options):
        def compute():
            calls[key] += 1
            return Frame.unlabelled(np.zeros((10, width)), np.full(10, "a"))

        assert cache.get(key, compute, **options).values.shape == (10, width)

    ask("before", 1000)
    for _ in range(5):
        ask("after", columns, **options)
    ask("before", 1000)
    assert calls == computed


def test_a_wide_study_repeats_no_step_with_room_for_a_frame_a_fit(monkeypatch):
    model = {"inputs": {"columns": ["x*"]}, "harmonize": "combat", "select": {"mrmr": 2}}
    plan, table = plan_for(model, validation={"folds": 5}), cohort(0, (60, 60, 60), 200)
    apply, calls = Harmonize.apply, []
    monkeypatch.setattr(Harmonize, "apply", lambda *both: calls.append(1) or apply(*both))

    def outcome():
        calls.clear()
        return run(plan, table).results.models["m"].model_dump_json(), len(calls)

    roomy = outcome()
    monkeypatch.setattr(frame_cache, "LARGE_BYTES", 60 * 200 * 4)
    monkeypatch.setattr(frame_cache, "BUDGET_BYTES", 60 * 200 * 8 * 10)
    assert outcome() == roomy
    monkeypatch.setattr(frame_cache, "BUDGET_BYTES", 0)
    result, repeated = outcome()
    assert result == roomy[0]
    assert repeated > roomy[1]
