"""What a view's fitted steps do to its columns."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from fedmarker.methods.combat import Harmonize
from fedmarker.methods.feeding import Spread
from fedmarker.methods.impute import Fill
from fedmarker.methods.linear_svm import Margin
from fedmarker.methods.logistic import Multinomial, Probability
from fedmarker.methods.method import Keep
from fedmarker.methods.public_range import Confine
from fedmarker.methods.scale import Standardize
from fedmarker.methods.view import Floats, Frame, Step, View


def prepared_at(view: View) -> int:
    """How many steps come before the classifier's own."""
    preparing = Keep | Fill | Harmonize | Standardize | Confine
    return max((i + 1 for i, s in enumerate(view.steps) if isinstance(s, preparing)), default=0)


def kept_columns(view: View) -> tuple[list[str], NDArray[np.intp]]:
    """The names of the inputs that are left after selection, and their places among all."""
    names = [name for feed in view.feeds for name in feed.names]
    names += [column.name for column in view.layout.columns()]
    places = np.arange(len(names))
    for step in view.steps:
        if isinstance(step, Keep):
            places = places[step.columns]
    return [names[place] for place in places], places


def spread_places(view: View) -> NDArray[np.intp]:
    """Where a joint network takes each of its table's kept columns."""
    (spread,) = (step for step in view.steps if isinstance(step, Spread))
    return spread.places


def through(steps: Sequence[Step], values: Floats, batch: str = "") -> Floats:
    return reduce(Frame.after, steps, Frame.unlabelled(values, np.full(len(values), batch))).values


def linear_weights(steps: Sequence[Step]) -> Floats | None:
    """If the steps are one linear classifier: its logits' intercepts, then a row for each column.

    Several classes' logits are centred, which changes no score.
    """
    match steps:
        case [Probability() | Multinomial() as step]:
            weights = np.column_stack([step.weights])
        case [Margin() as margin]:
            weights = margin.weights * margin.slope
            weights[0] += margin.offsets
        case _:
            return None
    centred: Floats = weights - weights.mean(axis=1, keepdims=True) * (weights.shape[1] > 1)
    return centred


def refitted_head(view: View, frames: Sequence[Frame], row: int, width: int) -> Floats:
    """A harmonized network's steps, from its embedding of `width` to the logits, as one layer.

    They are affine for one patient, whose batch and covariates are fixed.
    """
    *steps, classifier = view.steps[1:]
    fixed = [
        step.model_copy(update={"known": step.effects(seen), "adapt": False})
        if isinstance(step, Harmonize)
        else step
        for step, seen in zip(steps, frames[1:], strict=False)
    ]
    probes = np.tile(frames[1].values[row], (1 + width, 1))
    probes[:, :width] = np.eye(1 + width, width, -1)
    weights = linear_weights([classifier])
    assert weights is not None
    logits: Floats = weights[0] + through(fixed, probes, frames[1].batches[row]) @ weights[1:]
    logits[1:] -= logits[0]
    return logits


def representatives(scores: Floats, most: int) -> tuple[NDArray[np.intp], Floats]:
    """Rows at even quantiles of the scores, and the share of all rows that lie nearest to each."""
    groups = np.array_split(np.argsort(scores, kind="stable"), min(most, len(scores)))
    rows = np.array([group[len(group) // 2] for group in groups])
    distances = np.abs(scores[:, None] - scores[rows])
    distances[rows, np.arange(len(rows))] = -1
    nearest = distances == distances.min(axis=1, keepdims=True)
    return rows, (nearest / nearest.sum(axis=1, keepdims=True)).mean(axis=0)
