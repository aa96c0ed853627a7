"""ROC, precision-recall and decision curves, from the negatives' and the positives' scores."""

import numpy as np

from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.metric_results import Curve, DecisionCurve, PrecisionRecall
from fedmarker.methods.view import Floats

MAX_POINTS = 300
THRESHOLDS = np.arange(1, 100) / 100


def _reaching(scores: Floats, cuts: Floats) -> Floats:
    return (len(scores) - np.searchsorted(np.sort(scores), cuts)).astype(np.float64)


def _false_and_true(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Those called positive, from the highest score down."""
    cuts = np.unique(np.concatenate([low, high]))[::-1]
    return _reaching(low, cuts), _reaching(high, cuts)


def _thinned(x: Floats, y: Floats) -> Curve:
    """A long curve keeps its ends, and points that are evenly spaced along it."""
    points = np.column_stack([x, y])
    if len(points) > MAX_POINTS:
        along = np.abs(np.diff(points, axis=0, prepend=points[:1])).sum(axis=1).cumsum()
        points = points[np.unique(np.searchsorted(along, np.linspace(0, along[-1], MAX_POINTS)))]
    return [(a, b) for a, b in points.tolist()]


def roc_curve(low: Floats, high: Floats) -> Curve:
    false, true = _false_and_true(low, high)
    return _thinned(np.append(0, false / len(low)), np.append(0, true / len(high)))


def precision_recall(low: Floats, high: Floats, *, approximate: bool) -> PrecisionRecall:
    false, true = _false_and_true(low, high)
    recall, precision = true / len(high), true / (false + true)
    # The two are equal when as many are called as are positive. Tied patients count in part.
    even = np.interp(len(high), np.append(0, false + true), np.append(0, recall))
    gained = np.diff(true, prepend=0)
    # A group's positives really come one by one, so precision is taken at the middle one.
    early = (gained - 1) / 2 * (np.diff(false, prepend=0) == 0) * approximate
    average = gained @ ((true - early) / (false + true - early)) / len(high)
    return PrecisionRecall(
        curve=_thinned(recall, precision),
        average_precision=Estimate(value=average, approximate=approximate),
        break_even=Estimate(value=even, approximate=approximate),
        prevalence=len(high) / (len(low) + len(high)),
    )


def decision_curve(low: Floats, high: Floats) -> DecisionCurve:
    n, odds = len(low) + len(high), THRESHOLDS / (1 - THRESHOLDS)
    model = _reaching(high, THRESHOLDS) - odds * _reaching(low, THRESHOLDS)
    return DecisionCurve(
        thresholds=THRESHOLDS.tolist(),
        model=(model / n).tolist(),
        treat_all=((len(high) - odds * len(low)) / n).tolist(),
    )
