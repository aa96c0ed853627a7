"""The results in plain words."""

from collections.abc import Iterable

from fedmarker.study.results import Discrimination, Metrics, OutcomeResults, Results

CHANCE = 0.5


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def auc_text(auc: float) -> str:
    """Two decimals, or three where two would hide on which side of chance it lies."""
    return f"{auc:.3f}" if auc != CHANCE and round(auc, 2) == CHANCE else f"{auc:.2f}"


def interval_text(interval: tuple[float, float]) -> str:
    return " to ".join(map(auc_text, interval))


def design(results: Results) -> str:
    """What was predicted, and in whom."""
    text = f"The outcome is {results.outcome}. Training used {_cohort(results, 'train')}"
    if any(site.role == "validate" for site in results.sites.values()):
        return f"{text}, and external validation {_cohort(results, 'validate')}."
    return (
        f"{text}. There was no external site, so this study does not show how well "
        "a model works at another hospital."
    )


def _cohort(results: Results, role: str) -> str:
    sites = {name: site for name, site in results.sites.items() if site.role == role}
    where = listed(sites) if 0 < len(sites) <= 4 else count(len(sites), "site")
    return f"{count(sum(site.included for site in sites.values()), 'patient')} at {where}"


def answer(outcome: OutcomeResults) -> str:
    """How well one model did, on the strongest evidence that there is, and what is missing."""
    external, cv = outcome.external, outcome.cv
    sentences = []
    if external is not None:
        sentences += _finding("In external validation", external)
    if cv is not None and external is not None and external.auc is not None:
        if cv.auc is not None:
            sentences.append(f"In cross-validation it was {_estimate(cv.auc, cv)}.")
    elif cv is not None:
        sentences += _finding("In cross-validation", cv)
    for where, metrics in (("external", external), ("cross-validated", cv)):
        if metrics and (names := [n for n, site in metrics.sites.items() if site.auc is None]):
            sentences.append(f"The {where} AUC is withheld for {listed(names)}; see below for why.")
    return " ".join(sentences) or "It was not evaluated, so nothing is known of how well it works."


def _finding(where: str, metrics: Metrics) -> list[str]:
    if metrics.auc is None:
        return [f"{where} no AUC can be given."]
    if metrics.auc_ci is None:
        verdict = "with no interval, it cannot be told from chance"
    elif metrics.auc_ci[0] > CHANCE:
        verdict = "better than chance"
    elif metrics.auc_ci[1] < CHANCE:
        verdict = "worse than chance"
    else:
        verdict = "the interval includes 0.5, so it was not shown to be better than chance"
    return [f"{where} its AUC was {_estimate(metrics.auc, metrics)}: {verdict}."]


def _estimate(auc: float, figure: Discrimination) -> str:
    interval = f" (95% CI {interval_text(figure.auc_ci)})" if figure.auc_ci else ""
    return auc_text(auc) + interval
