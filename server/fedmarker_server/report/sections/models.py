"""What each final model is: its features, nomogram, odds ratios and training."""

from collections.abc import Iterator
from functools import partial

from fedmarker.study.results import ModelResults, OddsRatio, OutcomeResults, Results, TrainingCurve
from fedmarker_server.report.blocks import Block, Items, Plot, Row, Table, Text, under
from fedmarker_server.report.cells import Cell, number, p_value
from fedmarker_server.report.drawing import pen
from fedmarker_server.report.plots.boxes import bars
from fedmarker_server.report.plots.curves import Series, curves
from fedmarker_server.report.plots.nomogram import draw_nomogram
from fedmarker_server.report.sections.choices import robustness, search
from fedmarker_server.report.wording import count

_MOST_BARS = 30
_MOST_OPEN = 30


def models(results: Results) -> Iterator[Block]:
    for name, model in results.models.items():
        origin = [Text(model.origin.describe())] if model.origin else []
        steps = Items(model.steps, ordered=True)
        yield from under(f"Model: {name}", [*origin, steps, *_fitted(name, model, model)])
        for outcome, own in model.outcomes.items():
            blocks = _fitted(f"{name} for {outcome}", own, model)
            yield from under(f"Model: {name}, further outcome: {outcome}", blocks)


def _fitted(name: str, own: OutcomeResults, model: ModelResults) -> Iterator[Block]:
    if own.threshold is not None:
        yield Text(f"The model calls a score positive at a threshold of {own.threshold:.3g}.")
    if own is model or own.icc != model.icc:
        yield from robustness(name, own.icc)
    if own.search:
        yield from search(name, own.search)
    yield _odds_ratios(name, own)
    if own.training:
        if own is model or own.training != model.training:
            yield from _training(name, own.training)
    elif own.features:
        yield from _features(name, own)
    elif not model.origin:
        yield Text("No feature was kept, so the model gives every patient the same score.")
    yield Table(
        f"unused {name}",
        f"Inputs that model {name} could not use.",
        ["Input", "Reason"],
        [Row(each) for each in own.dropped.items()],
        folded=len(own.dropped) > 12,
    )


def _features(name: str, own: OutcomeResults) -> Iterator[Block]:
    weights = dict(sorted(own.coefficients.items(), key=lambda each: -abs(each[1])))
    rows = [Row([feature, number(weight, "+.3f")]) for feature, weight in weights.items()]
    yield Table(
        f"features {name}",
        f"The {count(len(own.features), 'feature')} of model {name}.",
        ["Feature", "Log odds per SD"] if weights else ["Feature"],
        rows or [Row([feature]) for feature in own.features],
        note="Coefficients are per standard deviation in the training patients. They describe the "
        "model, not causes." * bool(weights),
        folded=len(own.features) > _MOST_OPEN,
    )
    if own.nomogram:
        note = (
            "Read each input's points off the top ruler, add them, and read the probability under "
            "the total. Numbers span the training mean ± 2 SD, within their declared bounds; "
            "without any, a mostly positive column starts at zero."
        )
        note += " Values are those after ComBat." * own.nomogram.harmonized
        draw = partial(draw_nomogram, own.nomogram)
        yield Plot(f"nomogram {name}", f"Nomogram of model {name}.", draw, note=note)
    elif len(weights) > 2:
        largest = dict(list(weights.items())[:_MOST_BARS])
        title = f"The {len(largest)} largest coefficients of model {name}."
        yield Plot(f"coefficients {name}", title, partial(bars, largest, "Log odds per SD"))


def _odds_ratios(name: str, own: OutcomeResults) -> Table:
    rows = []
    for each in own.odds_ratios:
        label = each.feature + (f" (against {each.reference})" if each.reference else "")
        group = "" if each.outcome_class is None else own.classes[each.outcome_class]
        rows.append(Row([label, *_ratio(each.univariate), *_ratio(each.multivariate)], group=group))
    return Table(
        f"odds ratios {name}",
        f"Logistic regression on the inputs of model {name}, in the training patients.",
        ["Input", "Univariable OR", "Univariable p", "Multivariable OR", "Multivariable p"],
        rows,
        note="Odds ratios (OR) are per unit, with 95% intervals. An empty cell did not enter the "
        "multivariable model; a dash stands where an input separates the classes.",
        grouped_by="Class",
        folded=len(rows) > _MOST_OPEN,
    )


def _ratio(own: OddsRatio | None) -> list[Cell | str]:
    if own is None:
        return ["", ""]
    size = own.odds_ratio or 1
    form = ".3f" if abs(size - 1) < 0.05 else ".2f" if 0.05 < size < 100 else ".2g"
    return [number(own.odds_ratio, form, own.ci), p_value(own.p)]


def _training(name: str, curve: TrainingCurve) -> Iterator[Block]:
    yield Text(
        f"The final network trained for {count(curve.rounds, 'round')}, and has the weights of "
        f"round {curve.best_round}."
    )
    losses = {"Training patients": curve.loss, "Patients set aside": curve.validation_loss}
    series = [
        Series(label, list(enumerate(own, 1)), pen(index, marker=len(own) < 15))
        for index, (label, own) in enumerate(losses.items())
        if own
    ]
    if series:
        rounds = range(1, len(curve.loss) + 1, max(1, len(curve.loss) // 5))
        draw = partial(
            curves, {name: series}, 1.8, xlabel="Round", ylabel="Log loss", xticks=rounds
        )
        yield Plot(f"training {name}", f"The mean loss of model {name} in each round.", draw)
