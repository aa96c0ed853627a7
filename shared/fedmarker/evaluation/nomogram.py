"""A logistic model as points for each input, in the inputs' own units. It asks nothing of sites."""

from math import isclose
from typing import TYPE_CHECKING

import numpy as np

from fedmarker.evaluation.record_results import Nomogram, Scale
from fedmarker.methods.combat import Harmonize
from fedmarker.methods.impute import Fill
from fedmarker.methods.logistic import Probability
from fedmarker.methods.method import Keep
from fedmarker.methods.scale import Standardize

if TYPE_CHECKING:
    from fedmarker.study.model_file import Predictor

MOST_INPUTS = 13
_SDS = 2
_POINTS = 100


def nomogram(predictor: "Predictor") -> Nomogram | None:
    """None unless it is a binary logistic model, linear in a few inputs."""
    view = predictor.view
    *steps, last = view.steps
    if not isinstance(last, Probability):
        return None
    kept = np.arange(len(last.weights) - 1)
    while steps and isinstance(step := steps[-1], Keep):
        kept, steps = step.columns[kept], steps[:-1]
    if not steps or not isinstance(scaling := steps.pop(), Standardize):
        return None
    if not all(isinstance(step, Keep | Fill | Harmonize) for step in steps):
        return None
    mean, sd = scaling.mean[kept], scaling.sd[kept]
    slopes = last.weights[1:] / sd
    terms = {n: t for n, *t in zip(predictor.features, slopes, mean, sd, strict=True) if t[0]}
    harmonized = any(isinstance(step, Harmonize) for step in steps)

    # First in log odds, then in points.
    scales, inputs = [], view.layout.inputs
    for name, levels in inputs.categories.items():
        own = {v: terms.pop(f"{name}={v}")[0] for v in levels if f"{name}={v}" in terms}
        if own:
            scales.append(Scale(name=name, levels=own | {"": 0.0}))
    scores = {name for feed in view.feeds for name in feed.names}
    for name, (slope, centre, spread) in terms.items():
        amount = name in inputs.numbers and centre > spread / 2  # such as a skewed count
        low, high = inputs.bounds.get(name, (0.0 if amount else -np.inf, np.inf))
        ends = [max(low, centre - _SDS * spread), min(high, centre + _SDS * spread)]
        if isclose(spread**2, centre * (1 - centre), rel_tol=1e-9):  # as only zeros and ones do
            scales.append(Scale(name=name, levels={"0": 0.0, "1": slope}))
        else:
            marks = [(end, slope * end) for end in ends]
            scales.append(Scale(name=name, marks=marks, score=name in scores))
    if not 0 < len(scales) <= MOST_INPUTS:
        return None
    reaches = [[*each.levels.values(), *(odds for _, odds in each.marks)] for each in scales]
    per_point = max(map(np.ptp, reaches)) / _POINTS
    if not per_point > 0:
        return None
    for scale, least in zip(scales, map(min, reaches), strict=True):
        scale.marks = [(value, float((odds - least) / per_point)) for value, odds in scale.marks]
        scale.levels = {v: float((odds - least) / per_point) for v, odds in scale.levels.items()}
    intercept = last.weights[0] - slopes @ mean + sum(map(min, reaches))
    return Nomogram(scales=scales, intercept=intercept, per_point=per_point, harmonized=harmonized)
