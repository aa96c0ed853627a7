"""A round through fedmarker's gateway, beside one in NVIDIA FLARE's simulator. It has no target.

Three sites on loopback. FLARE's simulator has no TLS, and its polling is tuned for speed.
"""

from rounds.flare import flare_seconds
from rounds.gateway import federation
from rounds.sums import summing_round
from rounds.work import NETWORK_BYTES, median_seconds, round_seconds

SITES = 3
CASES = {"Empty": (0, 15), "45 MB": (NETWORK_BYTES, 5)}  # bytes each way, and rounds


def main() -> None:
    flare = flare_seconds(SITES, list(CASES.values()))
    with federation(SITES) as ours:
        plain = summing_round(ours.transport, SITES, masked=False)
        round_seconds(plain, 0, SITES)
        for (name, (size, rounds)), peer in zip(CASES.items(), flare, strict=True):
            seconds = median_seconds(plain, size, SITES, rounds)
            print(f"{name}: fedmarker {seconds:.3f} s, FLARE {peer:.2f} s, {peer / seconds:.1f}x")


if __name__ == "__main__":
    main()
