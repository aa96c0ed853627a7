"""Kaplan-Meier curves, with the numbers at risk under them."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from fedmarker.evaluation.survival.results import CohortSurvival
from fedmarker_server.report.cells import ABSENT, estimate, p_text
from fedmarker_server.report.drawing import LINE, legend, panels, pen

_WIDTH, _HEIGHT = 2.7, 2.1
_MOST_TIMES = 7


def kaplan_meier(cohorts: Mapping[str, CohortSurvival], time: str) -> Figure:
    figure, found = panels(list(cohorts), height=_HEIGHT, below=7.2 * LINE)
    for axes, cohort in zip(found, cohorts.values(), strict=True):
        every = max(1, -(-len(cohort.risk_times) // _MOST_TIMES))
        times, across, entries = cohort.risk_times[::every], axes.get_xaxis_transform(), []
        axes.text(0, -0.6 / _HEIGHT, "Number at risk", transform=axes.transAxes, size=7.5)
        for row, (group, curve) in enumerate(cohort.curves.items()):
            look = pen(int(group == "positive"))
            exact = not curve.approximate
            axes.plot(
                curve.times, curve.survival, drawstyle="steps-post" if exact else None, **look
            )
            band = (curve.times, curve.lower, curve.upper)
            axes.fill_between(*band, step="post" if exact else None, fc=look["color"], alpha=0.15)
            entries.append((f"Predicted {group} (n = {curve.n:,})", look))
            y, small = -(0.76 + 0.15 * row) / _HEIGHT, {"color": look["color"], "size": 7}
            axes.text(-0.5 / _WIDTH, y, f"{group[:3].title()}.", small, transform=axes.transAxes)
            for at, risk in zip(times, curve.at_risk[::every], strict=False):
                text = ABSENT if risk is None else f"{risk:,}"
                axes.text(at, y, text, small, transform=across, ha="center")
        tests = (
            [f"Log-rank {p_text(cohort.log_rank.p)} (n = {cohort.compared:,})"]
            if cohort.log_rank
            else []
        )
        if cohort.hazard_ratio:
            tests.append(f"Hazard ratio {estimate(cohort.hazard_ratio)}")
        axes.text(
            0, -1.56 / _HEIGHT, "\n".join(tests), transform=axes.transAxes, va="center", size=7.5
        )
        axes.set(ylim=(0, 1.01), xlabel=time, ylabel="Event-free probability")
        end = max(cohort.risk_times, default=0) or None
        axes.set_xlim(0, end)
        if times:
            axes.set_xticks(times)
        legend(axes, entries, 1.12)
    return figure
