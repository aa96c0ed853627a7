"""A round through fedmarker's gateway, masked and not, beside one with stock Flower SuperNodes.

Three sites on loopback, with TLS and node authentication on both sides.
"""

import statistics
import sys

from rounds.gateway import federation
from rounds.stock import stock_flower
from rounds.sums import summing_round
from rounds.work import NETWORK_BYTES, median_seconds, round_seconds

SITES = 3
EMPTY_SPEED_UP = 10
NETWORK_SPEED_UP = 3
MASKING_ADDS = 0.5


def main() -> int:
    with federation(SITES) as ours:
        plain, masked = (summing_round(ours.transport, SITES, masked=m) for m in (False, True))
        round_seconds(plain, 0, SITES)
        empty = median_seconds(plain, 0, SITES, rounds=50)
        # In turns, so that a change in the machine's speed falls on both.
        turns = [
            [round_seconds(r, NETWORK_BYTES, SITES) for r in (plain, masked)] for _ in range(5)
        ]
        network, with_masks = map(statistics.median, zip(*turns, strict=True))
    with stock_flower(SITES) as stock:
        round_seconds(stock, 0, SITES)
        stock_empty = median_seconds(stock, 0, SITES, rounds=3)
        stock_network = median_seconds(stock, NETWORK_BYTES, SITES, rounds=3)

    passed = True
    for name, seconds, peer, target in (
        ("Empty", empty, stock_empty, EMPTY_SPEED_UP),
        ("45 MB", network, stock_network, NETWORK_SPEED_UP),
    ):
        print(
            f"{name}: fedmarker {seconds:.3f} s, stock Flower {peer:.2f} s, "
            f"{peer / seconds:.1f}x (target {target}x)"
        )
        passed &= peer / seconds >= target
    added = with_masks / network - 1
    print(f"45 MB masked: {with_masks:.3f} s, {added:+.0%} (target under {MASKING_ADDS:+.0%})")
    return 0 if passed and added < MASKING_ADDS else 1


if __name__ == "__main__":
    sys.exit(main())
