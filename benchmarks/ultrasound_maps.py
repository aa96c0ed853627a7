"""The NRD map of a phantom frame beside `scipy.stats.rice.fit` on each window, in CPU time.

SciPy is timed on a seeded sample of the windows. It is spared the Hilbert transform, has its
location fixed and starts from the moment estimates. Its fits must not have the higher likelihood.
"""

import statistics
import sys
import time

import numpy as np
from scipy import signal, stats

from fedmarker.features.ultrasound.frame import Echoes
from fedmarker.features.ultrasound.maps import MAPS, NRD_BLOCK
from fedmarker.features.ultrasound.texture import warm_up
from fedmarker_simulation.phantoms.ultrasound import PROBE, Tissue, simulate_frame

WINDOWS, TURNS = 100, 3
TARGET = 100.0


def scipy_fit(block: np.ndarray) -> tuple[float, float, float]:
    power = np.mean(block**2)
    share = np.sqrt(max(2 - np.mean(block**4) / power**2, 0.01))
    sigma = np.sqrt(power * (1 - share) / 2)
    shape, location, scale = stats.rice.fit(
        block, np.sqrt(power * share) / sigma, floc=0, scale=sigma
    )
    return shape, location, scale


def shortfall(block: np.ndarray, s: float, theirs: tuple[float, float, float]) -> float:
    sigma = np.sqrt((np.mean(block**2) - s**2) / 2)
    return float(stats.rice.nnlf((s / sigma, 0, sigma), block) - stats.rice.nnlf(theirs, block))


def main() -> int:
    rng = np.random.default_rng(0)
    rf = simulate_frame(Tissue(coherent=200), rng)[0].astype(float)
    (height, width), envelope = NRD_BLOCK, abs(signal.hilbert(rf, axis=0))
    rows, columns = np.arange(len(rf) - height + 1), np.arange(rf.shape[1] - width + 1)
    where = Echoes(rf, PROBE.sampling_mhz), rows + height // 2, columns + width // 2
    corners = list(zip(rng.choice(rows, WINDOWS), rng.choice(columns, WINDOWS), strict=True))
    blocks = [envelope[r : r + height, c : c + width].ravel() for r, c in corners]
    warm_up()
    ours, theirs = [], []
    for _ in range(TURNS):
        start = time.process_time()
        fitted = MAPS["nrd"](*where)
        middle = time.process_time()
        fits = [scipy_fit(block) for block in blocks]
        ours.append((middle - start) / fitted.size)
        theirs.append((time.process_time() - middle) / WINDOWS)
    worst = max(map(shortfall, blocks, (fitted[corner] for corner in corners), fits))
    our_us, their_us = (1e6 * statistics.median(times) for times in (ours, theirs))
    print(f"NRD, per window: fedmarker {our_us:.1f} us, SciPy {their_us:.0f} us")
    print(f"{their_us / our_us:.0f}x (target {TARGET:.0f}x)")
    print(f"SciPy's log-likelihood is at most {worst:.1e} above fedmarker's")
    for name in ("b_mode", "dea", "ssd"):
        start = time.process_time()
        MAPS[name](*where)
        print(f"{name}, per point: {1e6 * (time.process_time() - start) / fitted.size:.2f} us")
    return int(their_us / our_us < TARGET or worst > 1e-6)


if __name__ == "__main__":
    sys.exit(main())
