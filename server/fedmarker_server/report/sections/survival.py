"""Time to event, by what each model called the patients."""

from collections.abc import Iterator
from functools import partial

from fedmarker.evaluation.survival.results import SurvivalCurve, SurvivalResults
from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Plot, Row, Table, under
from fedmarker_server.report.cells import ABOUT, Cell, digits, estimate, p_value, whole
from fedmarker_server.report.drawing import shortened
from fedmarker_server.report.plots.kaplan_meier import kaplan_meier
from fedmarker_server.report.targets import by_cohort
from fedmarker_server.report.wording import reasons, sentence

_FIGURES = {
    "curves": "curves",
    "log_rank": "log-rank test",
    "hazard_ratio": "hazard ratio",
    "c_index": "C-index",
}


def survival(results: Results) -> Iterator[Block]:
    endpoints: dict[str, dict[str, SurvivalResults]] = {}
    for name, model in results.models.items():
        for endpoint, own in model.survival.items():
            endpoints.setdefault(endpoint, {})[name] = own
    for endpoint, models in endpoints.items():
        yield from under(endpoint if len(endpoints) > 1 else "", _endpoint(endpoint, models))


def _endpoint(endpoint: str, models: dict[str, SurvivalResults]) -> Iterator[Block]:
    tests, medians, missing = [], [], list[tuple[str, str]]()
    for name, own in models.items():
        cohorts = by_cohort(own.external, own.cv)
        if drawn := {title: cohort for title, cohort in cohorts.items() if cohort.curves}:
            note = "Bands are 95% intervals. Tests are stratified by site."
            about = any(c.approximate for each in drawn.values() for c in each.curves.values())
            if about:
                note += (
                    " Approximate: curves and numbers at risk are estimated from counts in merged "
                    "intervals. A dash would have set a small group apart."
                )
            note += "".join(f" {t}: {sentence(w)}" for t, c in drawn.items() for w in c.warnings)
            time = shortened(f"Time ({own.unit})" if own.unit else own.time, 40)
            title = f"Kaplan-Meier curves of {endpoint}, by the prediction of {name}."
            draw = partial(kaplan_meier, drawn, time)
            yield Plot(f"kaplan meier {endpoint} {name}", title, draw, note=note, approximate=about)
        for title, cohort in cohorts.items():
            ratio, group = cohort.hazard_ratio, f"{name}: {title.lower()}"
            cells = [
                *(whole(cohort.n), whole(cohort.missing), whole(cohort.compared)),
                *(estimate(ratio), p_value(ratio.p if ratio else None)),
                *(
                    p_value(cohort.log_rank.p if cohort.log_rank else None),
                    estimate(cohort.c_index),
                ),
            ]
            tests.append(Row([name, *cells], group=title))
            for called, curve in cohort.curves.items():
                counts = [whole(curve.n), whole(curve.events)]
                medians.append(Row([called.title(), *counts, _median(curve)], group=group))
            missing += [(f"{_FIGURES.get(k, k)} of {group}", v) for k, v in cohort.withheld.items()]
            missing += [
                (f"{site} for {name}", why)
                for site, each in cohort.sites.items()
                for why in each.withheld
            ]
    yield Table(
        f"survival tests {endpoint}",
        f"Predictions and {endpoint}, with 95% intervals.",
        [
            "Model",
            "Patients",
            "No follow-up",
            "In the tests",
            "Hazard ratio",
            "Wald p",
            "Log-rank p",
            "C-index",
        ],
        sorted(tests, key=lambda row: row.group),
        note="The hazard ratio is of those predicted positive to those predicted negative, by Cox "
        "regression stratified by site. Harrell's C-index is of the score: above 0.5, higher "
        "scores have earlier events, and below it later ones.",
        grouped_by="Cohort",
    )
    unit = next(iter(models.values())).unit
    yield Table(
        f"survival medians {endpoint}",
        f"Medians of {endpoint}{f', in {unit}' if unit else ''}.",
        ["Predicted", "Patients", "Events", "Median (95% CI)"],
        medians,
        note="NR: not reached.",
        grouped_by="Model and cohort",
    )
    yield from reasons("Withheld.", missing)


def _median(curve: SurvivalCurve) -> Cell:
    times = (curve.median, *curve.median_ci)
    median, low, high = ("NR" if time is None else digits(time, ",.1f") for time in times)
    mark = ABOUT * (curve.approximate and curve.median is not None)
    return Cell(median + mark, ci_text=f"{low} to {high}", approximate=curve.approximate)
