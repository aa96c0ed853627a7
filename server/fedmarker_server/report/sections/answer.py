"""The opening: how good the models are, against what, and with what doubt."""

from collections.abc import Iterator

from fedmarker.evaluation.comparison.results import VOLUME, Difference
from fedmarker.study.results import Metrics, OutcomeResults, Results
from fedmarker_server.report.blocks import Block, Text
from fedmarker_server.report.cells import auc, estimate, p_text
from fedmarker_server.report.targets import Target, by_cohort, counted, targets
from fedmarker_server.report.wording import CHANCE, count, listed, places

_MOST_TOLD = 4
_FEW_PATIENTS = 100
_LEVEL = 0.05


def opening(results: Results) -> Iterator[Block]:
    yield Text(design(results))
    primary, *others = targets(results)
    told = primary.models
    if len(told) > _MOST_TOLD:
        yield Text(_spread(primary))
        told = {(best := _best(primary)): told[best]}
    for name, own in told.items():
        yield Text(answer(own), lead=f"{name}:")
    if against := " ".join(_against(primary)):
        yield Text(against, lead="Compared.")
    if doubts := " ".join(_doubts(results, primary)):
        yield Text(doubts, lead="Doubts.")
    if others:
        yield Text(" ".join(map(_spread, others)), lead="Other outcomes.")
    yield Text(
        "The AUC is the chance that a positive patient scores above a negative one from the same "
        "hospital: 0.5 is a coin toss, and 1 is perfect.",
        aside=True,
    )


def design(results: Results) -> str:
    """What was predicted, and in whom."""
    training, external = _cohort(results, "train"), _cohort(results, "validate")
    text = f"The outcome is {results.outcome}."
    if not training:
        return f"{text} Nothing was trained: this study validated saved models on {external}."
    if external:
        return f"{text} Training used {training}, and external validation {external}."
    return f"{text} Training used {training}."


def _cohort(results: Results, role: str) -> str:
    sites = {name: site.included for name, site in results.sites.items() if site.role == role}
    return f"{count(sum(sites.values()), 'patient')} at {places(sites)}" if sites else ""


def answer(outcome: OutcomeResults) -> str:
    """How well one model did, on the strongest evidence that there is."""
    external, cv = outcome.external, outcome.cv
    sentences = [_finding("In external validation", external)] if external else []
    if cv and external and external.auc is not None:
        if cv.auc is not None:
            sentences.append(f"In internal validation it was {auc(cv.auc, cv.auc_ci)}.")
    elif cv:
        sentences.append(_finding("In internal validation", cv))
    return " ".join(sentences) or "It was not evaluated, so nothing is known of how well it works."


def _finding(where: str, metrics: Metrics) -> str:
    if metrics.auc is None:
        return f"{where} no AUC can be given."
    if metrics.auc_ci is None:
        verdict = "with no interval, it cannot be told from chance"
    elif metrics.auc_ci[0] > CHANCE:
        verdict = "better than chance"
    elif metrics.auc_ci[1] < CHANCE:
        verdict = "worse than chance"
    else:
        verdict = "the interval includes 0.5, so it was not shown to be better than chance"
    return f"{where} its AUC was {auc(metrics.auc, metrics.auc_ci)}: {verdict}."


def _strongest(target: Target) -> tuple[str, dict[str, Metrics]]:
    """The first cohort in which any model has an AUC, and the models that have one."""
    found = [each for each in target.evaluated() if each[2].auc is not None]
    cohort = found[0][0] if found else ""
    return cohort.lower(), {name: metrics for own, name, metrics in found if own == cohort}


def _best(target: Target) -> str:
    found = _strongest(target)[1]
    return max(found, key=lambda name: found[name].auc or 0, default=next(iter(target.models)))


def _spread(target: Target) -> str:
    cohort, found = _strongest(target)
    if not found:
        return f"For {target.words} no AUC can be given."
    best = found[name := _best(target)]
    text = f"For {target.words}, {name} had an AUC of {auc(best.auc, best.auc_ci)} in {cohort}"
    if len(found) == 1:
        return f"{text}."
    lowest = auc(min(each.auc or 0 for each in found.values()))
    return f"{text}, the highest of {len(found)} models and so optimistic; the lowest was {lowest}."


def _against(target: Target) -> Iterator[str]:
    best, found = _best(target), target.comparators
    compared = {t: own for t, own in by_cohort(found.external, found.cv).items() if own.pairs}
    for title, own in list(compared.items())[:1]:
        rivals = sorted(own.aucs.keys() - {best, VOLUME}, key=lambda n: (-own.aucs[n].value, n))
        for rival in (*rivals[:1], VOLUME):
            for pair in own.pairs:
                if {pair.first, pair.second} == {best, rival}:
                    verdict = _verdict(pair.difference, 1 if pair.first == best else -1)
                    other = "tumour volume alone" if rival == VOLUME else rival
                    figure = estimate(own.aucs[rival]).text
                    test = _test(pair.difference)
                    yield f"In {title.lower()}, {best} {verdict} {other} (AUC {figure}{test})."
    if not compared and len(target.models) > 1:
        yield "The models were not tested against each other."
    fitted = {name: own.gain for name, own in found.alone.items() if own.gain}
    if fitted:
        gain = fitted[name := best if best in fitted else next(iter(fitted))]
        yield (
            f"On average over the hospitals, federated {name} {_verdict(gain, 1)} their own fits "
            f"(difference in AUC {estimate(gain, '+.3f').text}{_test(gain)})."
        )


def _adjusted(difference: Difference) -> float | None:
    return difference.p if difference.p_holm is None else difference.p_holm


def _verdict(difference: Difference, sign: int) -> str:
    if (p := _adjusted(difference)) is None or p >= _LEVEL:
        return "was not shown to differ from"
    return "did better than" if sign * difference.value > 0 else "did worse than"


def _test(difference: Difference) -> str:
    p = _adjusted(difference)
    return "" if p is None else f"; {'adjusted ' * (p != difference.p)}{p_text(p)}"


def _doubts(results: Results, target: Target) -> Iterator[str]:
    if not _cohort(results, "validate"):
        yield (
            "There was no external site, so this study does not show how well a model works at "
            "another hospital."
        )
    origins = [model.origin for model in results.models.values() if model.origin]
    if seen := dict.fromkeys(site for origin in origins for site in origin.not_external):
        yield f"Figures from {listed(seen)} may be optimistic: a site so named trained the model."
    if any(origin.synthetic for origin in origins):
        yield "A saved model was trained on synthetic patients."
    sites = (each for _, _, metrics in target.evaluated() for each in metrics.sites.items())
    if withheld := dict.fromkeys(name for name, site in sites if site.auc is None):
        yield f"The AUC is withheld for {places(withheld)}; see below for why."
    cohort, found = _strongest(target)
    if metrics := found.get(best := _best(target)):
        if counted(metrics) < _FEW_PATIENTS:
            yield f"The {cohort} rests on only {count(counted(metrics), 'patient')}."
        if (effects := metrics.random_effects) and effects.p < _LEVEL:
            yield f"The AUC of {best} differs between hospitals (I² = {effects.i2:.0%})."
    if off := [name for name, own in found.items() if _miscalibrated(own)]:
        which = listed(off) if len(off) <= _MOST_TOLD else count(len(off), "model")
        yield f"In {cohort}, the scores of {which} were miscalibrated: do not read them as risks."


def _miscalibrated(metrics: Metrics) -> bool:
    own = metrics.calibration
    ideals = ((own.slope, 1), (own.intercept, 0)) if own else ()
    return any(e and e.ci and not e.ci[0] <= ideal <= e.ci[1] for e, ideal in ideals)
