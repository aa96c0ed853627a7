"""From what sites release of a model to its figures, for one site or several."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fedmarker.evaluation.auc import Auc, Stratum, combine, stratified_auc
from fedmarker.evaluation.calibration import calibration
from fedmarker.evaluation.classification import classification, rates
from fedmarker.evaluation.curves import decision_curve, precision_recall, roc_curve
from fedmarker.evaluation.distribution import distribution
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.evaluation.histogram import Histogram, histogram_of, pool
from fedmarker.evaluation.metric_results import ClassFigures, Figures
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import Floats

FEWEST_FOR_SCATTER = 3
"""Times `min_cell`. With fewer patients, a mean and a spread come close to their scores."""


class Tables(Message):
    confusion: Array
    class_aucs: tuple[Auc | None, ...]
    """With more than two classes, each one's against the rest."""
    histogram: Histogram | None
    scatter: Array | None
    """For each column of scores, the sum of squares within the histogram's groups."""

    @classmethod
    def of(cls, held: HeldOut, classes: int, min_cell: int, *, curves: bool) -> Self | None:
        """None if a class is too small: the others' sizes and the site's would give it back."""
        known = held.known()
        sizes = np.bincount(known.labels, minlength=classes)
        if not sizes.any() or sizes[sizes > 0].min() < min_cell:
            return None
        cells = np.bincount(known.labels.astype(int) * classes + known.called, minlength=classes**2)
        strata, patients = known.strata(), Stratum(known.scores, known.labels)
        aucs = (
            stratified_auc([Stratum(s[:, [own]], (y == own).astype(np.int8)) for s, y in strata])
            for own in range(classes if classes > 2 else 0)
        )
        histogram = histogram_of(patients, classes, min_cell) if curves else None
        enough = min_cell == 1 or sizes.sum() >= FEWEST_FOR_SCATTER * min_cell
        return cls(
            confusion=cells.reshape(classes, classes),
            class_aucs=tuple(aucs),
            histogram=histogram,
            scatter=_scatter(patients, histogram) if histogram and enough else None,
        )


def _scatter(patients: Stratum, histogram: Histogram) -> Floats:
    scatter = np.zeros(patients.scores.shape[1])
    for label, groups in enumerate(histogram):
        if groups.sizes.max(initial=0) > 1:
            own = patients.scores[patients.labels == label]
            scatter += len(own) * (own.var(axis=0) - groups.scores().var(axis=0))
    return scatter.clip(0)


def figures_of(sites: Sequence[Tables], min_cell: int, *, combined: bool) -> Figures:
    if not sites:
        return Figures()
    confusion = np.sum([site.confusion for site in sites], axis=0)
    figures = Figures(classification=classification(confusion))
    for label, aucs in enumerate(zip(*(site.class_aucs for site in sites), strict=True)):
        auc = combine([auc for auc in aucs if auc])
        own = ClassFigures(auc=auc.estimate() if auc else None, **dict(rates(confusion, label)))
        figures.by_class.append(own)
    if not (histograms := [site.histogram for site in sites if site.histogram]):
        return figures

    figures.approximate = approximate = min_cell > 1
    scores, labels = pool(histograms)
    targets: Sequence[Figures | ClassFigures] = figures.by_class or [figures]
    scatters = [site.scatter for site in sites if site.scatter is not None]
    for place, members in enumerate(Stratum(scores, labels).members()):
        target, column = targets[place], scores[:, place]
        classes = [column[labels == label] for label in range(len(confusion))]
        target.distribution = distribution(
            classes,
            sum(scatter[place] for scatter in scatters) if scatters else None,
            approximate=len(scatters) < len(histograms),
            tukey=combined or len(classes) == 2,
        )
        if members.any() and not members.all():
            target.roc = roc_curve(column[~members], column[members])
    if not figures.by_class:
        low, high = classes
        figures.calibration = calibration(low, high, approximate=approximate)
        if figures.roc:
            figures.precision_recall = precision_recall(low, high, approximate=approximate)
            figures.decision_curve = decision_curve(low, high)
    return figures
