"""What the models call patients at their thresholds, and how the scores lie in each class."""

from collections.abc import Iterator
from functools import partial

from fedmarker.evaluation.metric_results import Distribution, Figures, Rates
from fedmarker.study.results import Metrics
from fedmarker_server.report.blocks import Block, Plot, Row, Table
from fedmarker_server.report.cells import Cell, auc, estimate, number, p_value, whole
from fedmarker_server.report.drawing import shortened
from fedmarker_server.report.plots.boxes import Five, boxes
from fedmarker_server.report.plots.grids import confusion
from fedmarker_server.report.sections.roc import curve_note, grouped
from fedmarker_server.report.targets import Target

_RATES = ["Sensitivity", "Specificity", "Precision", "F1"]
_MOST_OPEN = 60
_MOST_BOXES = 48
_MOST_MATRICES = 12


def classification(target: Target) -> Iterator[Block]:
    found = list(target.evaluated())
    called = {(name, cohort): own for cohort, name, m in found if (own := m.classification)}
    note = (
        "Each threshold was fixed on training patients alone. Intervals are Wilson's; "
        "F1's follows from that of TP / (TP + FP + FN)."
        if target.binary
        else "Rates are means over the classes."
    )
    if called:
        rows = [
            Row([name, whole(sum(map(sum, own.confusion))), *_called(m)], group=cohort)
            for cohort, name, m in found
            if (own := m.classification)
        ]
        header = ["Model", "Patients", "Accuracy", *_RATES]
        title = f"Classification at all sites together, with 95% intervals{target.of}."
        yield Table(
            target.file("classification"), title, header, rows, note=note, grouped_by="Cohort"
        )
    matrices = [(key, own.confusion) for key, own in called.items()]
    most = _MOST_MATRICES if target.binary else _MOST_MATRICES // 3
    for start in range(0, len(matrices), most):
        yield Plot(
            target.file("confusion"),
            f"Confusion matrices{target.of}.",
            partial(confusion, dict(matrices[start : start + most]), target.classes),
            note="Percentages are of each actual class.",
        )
    yield _by_site(target, bool(called))
    rows = [
        Row([label, estimate(own.auc), *_rates(own)], group=f"{name}: {cohort.lower()}")
        for cohort, name, metrics in found
        for label, own in zip(target.classes, metrics.by_class, strict=False)
    ]
    title = f"Each class against the rest{target.of}."
    yield Table(target.file("classes"), title, ["Class", "AUC", *_RATES], rows)
    yield from _distributions(target)


def _rates(own: Rates) -> list[Cell]:
    return [estimate(each) for each in (own.sensitivity, own.specificity, own.precision, own.f1)]


def _called(figures: Figures) -> list[Cell]:
    own = figures.classification
    return [estimate(own.accuracy if own else None), *_rates(own or Rates())]


def _by_site(target: Target, called: bool) -> Table:
    rows = []
    for cohort, name, metrics in target.evaluated():
        for site, own in metrics.sites.items():
            cells: list[Cell | str] = [site, whole(own.n)]
            if own.auc is not None or own.classification:
                cells += [auc(own.auc, own.auc_ci), *(_called(own) if called else ())]
            rows.append(Row(cells, group=f"{name}: {cohort.lower()}", why=own.withheld))
    return Table(
        target.file("sites"),
        f"Performance at each site, with 95% intervals{target.of}.",
        ["Site", "Patients", "AUC", *(("Accuracy", *_RATES) if called else ())],
        rows,
        note="A dash stands for a rate over no patients, or too few to show." * called,
        grouped_by="Model and cohort",
        folded=len(rows) > _MOST_OPEN,
    )


def _scores(target: Target, metrics: Metrics) -> dict[str, Distribution]:
    """By whose score it is."""
    if metrics.distribution:
        return {"": metrics.distribution}
    own = zip(target.classes, metrics.by_class, strict=False)
    return {f", score of {name}": each.distribution for name, each in own if each.distribution}


def _distributions(target: Target) -> Iterator[Block]:
    drawn: list[list[tuple[str, int, Five | None]]] = [[]]
    rows = []
    for cohort, name, metrics in target.evaluated():
        for score, own in _scores(target, metrics).items():
            if drawn[-1] and len(drawn[-1]) + len(own.boxes) >= _MOST_BOXES:
                drawn.append([])
            drawn[-1].append((f"{shortened(name, 22)}: {cohort.lower()}{score}", 0, None))
            for box in own.boxes:
                five = (box.whiskers[0], *box.quartiles, box.whiskers[1])
                label = f"{shortened(target.classes[box.outcome_class])} (n = {box.n:,})"
                drawn[-1].append((label, box.outcome_class, five))
            for place, pair in enumerate(own.tukey):
                first, second = (target.classes[each] for each in pair.classes)
                anova, about = own.anova if place == 0 else None, pair.difference.approximate
                cells: list[Cell | str] = [
                    name + score if place == 0 else "",
                    number(anova.f, ".1f", approximate=about) if anova else "",
                    p_value(anova.p, approximate=about) if anova else "",
                    f"{second} vs {first}",
                    estimate(pair.difference),
                    p_value(pair.p, approximate=about),
                ]
                rows.append(Row(cells, group=cohort))
    note = curve_note(target) + "Boxes are quartiles; whiskers reach the 5th and 95th percentiles."
    note += " A class of very few patients shows only its mean." * grouped(target)
    for page in filter(None, drawn):
        draw = partial(boxes, page, "Score")
        yield Plot(
            target.file("scores"),
            f"Scores by actual class{target.of}.",
            draw,
            note=note,
            approximate=grouped(target),
        )
    yield Table(
        target.file("score tests"),
        f"Differences in mean score between classes{target.of}.",
        ["Model", "ANOVA F", "ANOVA p", "Classes", "Difference (95% CI)", "Tukey p"],
        rows,
        grouped_by="Cohort",
        folded=len(rows) > _MOST_OPEN,
    )
