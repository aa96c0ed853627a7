"""The report's figures, each drawn from results alone."""

from matplotlib.figure import Figure

from fedmarker.study.results import Discrimination, Metrics, OutcomeResults, TrainingCurve
from fedmarker_server.report.svg import ACCENT, INK, MUTED
from fedmarker_server.report.wording import CHANCE

_LABEL_LENGTH = 24


def evaluations(outcome: OutcomeResults) -> dict[str, Metrics]:
    """The evaluations that ran, by title, with the strongest evidence first."""
    both = {"External validation": outcome.external, "Cross-validation": outcome.cv}
    return {title: metrics for title, metrics in both.items() if metrics is not None}


def forest_plot(outcome: OutcomeResults) -> Figure:
    rows: list[tuple[str, Discrimination, bool]] = []
    for title, metrics in evaluations(outcome).items():
        rows.append((title, metrics, True))
        rows += [(_shortened(name), site, False) for name, site in metrics.sites.items()]
    figure = Figure(figsize=(5.2, max(1.6, 0.8 + 0.34 * len(rows))))
    axes = figure.subplots()
    axes.axvline(CHANCE, color=MUTED, linestyle="--", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [label for label, _, _ in rows])
    for y, (_, row, combined) in enumerate(rows):
        colour = ACCENT if combined else INK
        if combined:
            axes.get_yticklabels()[y].set_fontweight("bold")
        if row.auc is None:
            axes.text(CHANCE + 0.02, y, "withheld", color=MUTED, va="center", style="italic")
            continue
        if row.auc_ci is not None:
            axes.plot(row.auc_ci, (y, y), color=colour, linewidth=2 if combined else 1)
        marker, size = ("D", 7) if combined else ("s", 4.5)
        axes.plot(row.auc, y, marker=marker, markersize=size, color=colour, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6), xlabel="AUC")
    axes.set_xticks([0, 0.25, CHANCE, 0.75, 1])
    axes.spines.left.set_visible(False)
    axes.tick_params(axis="y", length=0)
    return figure


def roc_curve(points: list[tuple[float, float]]) -> Figure:
    figure = Figure(figsize=(3.1, 3.0))
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color=MUTED, linestyle="--", linewidth=0.8)
    axes.plot([x for x, _ in points], [y for _, y in points], color=ACCENT, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    return figure


def _shortened(name: str) -> str:
    return name if len(name) <= _LABEL_LENGTH else name[: _LABEL_LENGTH - 1] + "…"


def training_curve(curve: TrainingCurve) -> Figure:
    figure = Figure(figsize=(4.2, 2.4))
    axes = figure.subplots()
    series = {"Training": (curve.loss, ACCENT), "Set aside": (curve.validation_loss, INK)}
    for label, (losses, colour) in series.items():
        if losses:
            axes.plot(range(1, len(losses) + 1), losses, color=colour, label=label)
    axes.set(xlabel="Round", ylabel="Log loss")
    axes.legend(frameon=False)
    return figure
