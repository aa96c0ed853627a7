"""Follow-up of synthetic patients, under proportional hazards."""

import numpy as np


def draw_survival(
    rng: np.random.Generator, *, log_hazard: float, median_months: float, longest_months: float = 60
) -> tuple[float, int]:
    """The months observed, and 1 for an event or 0 for censoring.

    Times are exponential, with the given median at a log hazard of 0. Follow-up ends at random
    between a third of `longest_months` and all of it.
    """
    event = rng.exponential(median_months / np.log(2) / np.exp(log_hazard))
    last_seen = rng.uniform(longest_months / 3, longest_months)
    return max(round(float(min(event, last_seen)), 1), 0.1), int(event <= last_seen)
