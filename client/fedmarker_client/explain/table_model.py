"""Each feature's Shapley value, for a model that reads a table."""

from collections.abc import Sequence

import numpy as np

from fedmarker.methods.view import Floats, Frame, Step, View
from fedmarker_client.explain.results import Contributions, Explanation
from fedmarker_client.explain.steps import (
    kept_columns,
    linear_weights,
    prepared_at,
    representatives,
    through,
)

_BACKGROUND = 64
_ORDERS = 64
_SWAPS = 1024
"""Per patient. With many features, fewer orders are drawn."""
_CELLS = 2**21


class TableExplainer:
    def __init__(self, view: View, background: Sequence[Sequence[Frame]]) -> None:
        """`background` has each site's frames. Without any, it is the centre of the scaling."""
        self._at = prepared_at(view)
        self._classifier = view.steps[self._at :]
        self._names, self._places = kept_columns(view)
        rows = [frames[self._at].values for frames in background]
        self._background = np.vstack(rows or [np.zeros((1, len(self._names)))])
        fed = {name for feed in view.feeds for name in feed.names}
        self._names = [name + " (log-odds)" * (name in fed) for name in self._names]
        self._scores = through(self._classifier, self._background)

    def explain(self, frames: Sequence[Frame], row: int, column: int) -> Explanation:
        own, score = frames[self._at].values[row], float(frames[-1].values[row, column])
        weights = linear_weights(self._classifier)
        if weights is None:
            rows, parts = representatives(self._scores[:, column], _BACKGROUND)
            shares = parts @ _sampled(self._classifier, own, self._background[rows], column)
            total, base = score, self._scores[:, column].mean()
            unit, method = "score", "Shapley values by sampling"
        else:
            intercept, slopes = weights[0, column], weights[1:, column]
            mean = self._background.mean(axis=0)
            shares = slopes * (own - mean)
            total, base = intercept + own @ slopes, intercept + mean @ slopes
            unit = "log-odds" if weights.shape[1] == 1 else "centred logit"
            method = "exact Shapley values"
        table = Contributions(self._names, frames[0].values[row, self._places], shares)
        return Explanation(
            score=score, unit=unit, total=float(total), base=float(base), method=method, table=table
        )


def _sampled(classifier: Sequence[Step], own: Floats, others: Floats, column: int) -> Floats:
    """A row for each of `others`, which sums to the score's distance from theirs."""
    import torch
    from captum.attr import ShapleyValueSampling

    def score(rows: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(through(classifier, rows.numpy())[:, column].copy())

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        shares = ShapleyValueSampling(score).attribute(
            torch.from_numpy(np.tile(own, (len(others), 1))),
            baselines=torch.from_numpy(others),
            n_samples=int(np.clip(_SWAPS // len(own), 4, _ORDERS)),
            perturbations_per_eval=int(np.clip(_CELLS // others.size, 1, len(own))),
        )
    return np.asarray(shares, np.float64)
