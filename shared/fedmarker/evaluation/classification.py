"""Rates from a confusion matrix, whose rows are the true classes."""

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.auc import Z_95
from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.metric_results import Classification, Rates


def proportion(hits: int, total: int) -> Estimate:
    """With Wilson's interval."""
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    reach = Z_95 * np.sqrt(hits * (total - hits) / total + Z_95**2 / 4) / (total + Z_95**2)
    ci = (centre - reach if hits else 0, centre + reach if hits < total else 1)
    return Estimate(value=hits / total, ci=ci)


def rates(confusion: NDArray[np.int64], label: int) -> Rates:
    hits, own, called = confusion[label, label], confusion[label].sum(), confusion[:, label].sum()
    others, false = confusion.sum() - own, called - hits
    return Rates(
        sensitivity=proportion(hits, own) if own else None,
        specificity=proportion(others - false, others) if others else None,
        precision=proportion(hits, called) if own and others and called else None,
        f1=_f1(proportion(hits, own + false)) if own and others else None,
    )


def _f1(jaccard: Estimate) -> Estimate:
    """It rises with TP / (TP + FP + FN), which is a proportion, and so takes its interval."""
    value, low, high = (2 * x / (1 + x) for x in (jaccard.value, *(jaccard.ci or ())))
    return Estimate(value=value, ci=(low, high))


def classification(confusion: NDArray[np.int64]) -> Classification:
    if len(confusion) == 2:
        overall = dict(rates(confusion, 1))
    else:
        each = [dict(rates(confusion, label)) for label in range(len(confusion))]
        overall = {name: _mean([own[name] for own in each]) for name in Rates.model_fields}
    accuracy = proportion(confusion.trace(), confusion.sum())
    return Classification(confusion=confusion.tolist(), accuracy=accuracy, **overall)


def _mean(each: list[Estimate | None]) -> Estimate | None:
    values = [own.value for own in each if own]
    return Estimate(value=float(np.mean(values))) if len(values) == len(each) else None
