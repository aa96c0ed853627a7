"""A score by true class: box plots, one-way ANOVA and Tukey's test."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.metric_results import Anova, Box, Distribution, TukeyPair
from fedmarker.methods.view import Floats

_ROUNDING_ERROR = 1e-24


def distribution(
    classes: Sequence[Floats], scatter: float | None, *, approximate: bool, tukey: bool
) -> Distribution:
    """`scatter` is the sum of squares that grouping took out of the scores. The tests need it."""
    present = {label: scores for label, scores in enumerate(classes) if len(scores)}
    boxes = [_box(label, scores) for label, scores in present.items()]
    between, within = len(boxes) - 1, sum(box.n - 1 for box in boxes)
    squares = sum((box.n - 1) * (box.sd or 0) ** 2 for box in boxes) + (scatter or 0)
    if scatter is None or not between or squares < _ROUNDING_ERROR:
        return Distribution(boxes=boxes)
    error = squares / within
    mean = np.concatenate(classes).mean()
    f = sum(box.n * (box.mean - mean) ** 2 for box in boxes) / between / error
    anova = Anova(f=f, df=(between, within), p=fdtrc(between, within, f))
    pairs = []
    for first, second in combinations(boxes if tukey else [], 2):
        gap, spread = second.mean - first.mean, np.sqrt(error * (1 / first.n + 1 / second.n))
        reach = _critical(len(boxes), within) * spread
        pairs.append(
            TukeyPair(
                classes=(first.outcome_class, second.outcome_class),
                difference=Estimate(
                    value=gap, ci=(gap - reach, gap + reach), approximate=approximate
                ),
                p=_tail(abs(gap) / spread, len(boxes), within),
            )
        )
    return Distribution(boxes=boxes, anova=anova, tukey=pairs)


def _box(label: int, scores: Floats) -> Box:
    low, first, median, third, high = np.percentile(scores, [5, 25, 50, 75, 95])
    return Box(
        outcome_class=label,
        n=len(scores),
        mean=scores.mean(),
        sd=scores.std(ddof=1) if len(scores) > 1 else None,
        quartiles=(first, median, third),
        whiskers=(low, high),
    )


# For two classes the studentized range is Student's t, which needs no slow integral.
def _tail(t: float, classes: int, df: int) -> float:
    if classes == 2:
        return float(2 * stdtr(df, -t))
    from scipy.stats import studentized_range

    return float(studentized_range.sf(t * np.sqrt(2), classes, df))


@cache
def _critical(classes: int, df: int) -> float:
    if classes == 2:
        return float(stdtrit(df, 0.975))
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(0.95, classes, df) / np.sqrt(2))
