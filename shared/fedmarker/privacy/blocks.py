"""Fitting sums cover whole blocks: a fold's patients of one class. None may be a small group."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.federation.task import Sums, SumTask
from fedmarker.methods.view import Split
from fedmarker.privacy.levels import looks_identifying
from fedmarker.study.plan import Plan

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData


class CountBlocks(SumTask):
    kind = "count_blocks"
    releases = "How many training patients of each class each fold holds."
    outcome: str
    without: Split
    """Sites, or a patient, that are left out."""

    def run(self, site: "SiteData") -> Sums:
        labels, classes = (
            site.labels[self.outcome],
            len(site.plan.outcome(self.outcome).class_names),
        )
        rows = (labels >= 0) & ~site.held_out(self.without)
        folds = site.plan.validation.fold_count(inner=site.plan.uses_inner_folds)
        counts = np.bincount(classes * site.folds[rows] + labels[rows], minlength=classes * folds)
        return (counts.reshape(folds, classes),)


def check_blocks(plan: Plan, task: CountBlocks, counts: NDArray[np.int64]) -> None:
    """Refuse a plan with a small block, and say what would pass."""
    # Inside a lone training site no sum leaves, so a block only has to exist.
    least = plan.min_cell if len(plan.sites.train) > 1 else 1
    rarest = int(counts.sum(axis=0).min())
    if counts.min() >= least and rarest >= plan.min_cell:
        return
    label = plan.outcome(task.outcome).class_names[int(counts.min(axis=0).argmin())]
    left_out = " and ".join(filter(None, (task.without.site, task.without.second_site)))
    where = f" without site {left_out}" if left_out else ""
    fewest = max(map(plan.fewest_folds, plan.models))
    # A site deals each class evenly, so it leaves at most `folds - 1` patients over.
    passing = [
        folds
        for folds in range(fewest, len(counts))
        if rarest - len(plan.sites.train) * (folds - 1) > (least - 1) * folds
    ]
    if rarest < plan.min_cell:
        fix = "Check how the outcome's classes are defined, or add a site"
    elif plan.private_models() and plan.validation.folds and not plan.validation.column:
        fix = "With a private model, folds are not balanced. Use fewer, or `validation: none`"
    elif plan.validation.folds and passing:
        fix = f"`validation: {{folds: {max(passing)}}}` would pass"
    elif not plan.validation.folds and not plan.validation.holdout:
        fix = "Fewer `inner_folds`, or none (no search or early stopping, a fixed `C`), may pass"
    else:
        fix = "`validation: none`" + ", without inner folds," * plan.uses_inner_folds
        fix += " would pass"
    raise LocalError(
        "small_blocks",
        f"Outcome {task.outcome} has too few {label} patients{where}: every fold needs {least} of "
        f"each class over the training sites, and the model {plan.min_cell} (`min_cell`). {fix}.",
    )


def check_own_blocks(site: "SiteData") -> None:
    """Refuse where the plan would show this site's own sums, and they would be of a small group."""
    plan = site.plan
    if not site.trains:
        return
    least = max(plan.min_cell, 2 if plan.combats() else 1)
    if site.labelled.sum() < least:
        faults = list(site.patients.excluded.values())
        fix = "Take it out of `sites.train`."
        if faults:
            fix = f"Its site.log names {len(faults)} excluded ones. The first: {faults[0]}"
        raise LocalError(
            "small_site",
            f"It has {site.labelled.sum()} usable patients, and training needs {least}. {fix}",
        )
    for outcome, labels in site.labels.items():
        known = labels >= 0
        if plan.validation.leave_one_site_out and _small(labels[known], plan.min_cell):
            raise LocalError(
                "small_class",
                f"Site {site.name} has fewer than {plan.min_cell} patients in one class of "
                f"{outcome}, whose sums leave-one-site-out would show. Use `folds` instead.",
            )
        predicting = (m for m in plan.models.values() if outcome in (m.outcomes or [outcome]))
        for combat in filter(None, (model.harmonize for model in predicting)):
            batches = site.patients.batches(combat.batch)[known]
            if small := _small(batches, least):
                raise LocalError(
                    "small_batch",
                    f"{small[0]} has fewer than {least} patients with a known {outcome}, too few "
                    "for ComBat. Merge it with a similar scanner, or leave its patients out.",
                )
            if combat.batch and any(map(looks_identifying, site.patients.levels(combat.batch))):
                raise LocalError(
                    "identifying_column",
                    f"Column {combat.batch!r} holds what look like serial numbers, dates or paths, "
                    "which would go into the model file. Give the scanners plain names.",
                )
            folds = site.folds[known][batches == combat.reference]
            if len(plan.sites.train) > 1 and _small(folds, plan.min_cell):
                raise LocalError(
                    "small_fold",
                    f"As ComBat's reference, {combat.reference} needs {plan.min_cell} patients in "
                    "each fold. Choose a larger reference, or fewer folds.",
                )


def _small(groups: NDArray[np.generic], least: int) -> list[object]:
    return [group for group, count in Counter(groups.tolist()).items() if count < least]
