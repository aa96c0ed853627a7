"""Round time and the coordinator's memory at 3, 10 and 30 sites. It has no target.

All sites share this machine's cores with the coordinator, so their work counts one after another.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from rounds.gateway import Deployment, federation
from rounds.sums import summing_round
from rounds.work import NETWORK_BYTES, median_seconds, round_seconds

from fedmarker.flower.timing import heartbeats

SAMPLE_S = 0.05


@contextmanager
def resident_bytes(deployment: Deployment) -> Iterator[list[int]]:
    """Samples of the coordinator's processes together, while the block runs."""
    samples = []

    def sample() -> None:
        samples.append(sum(process.memory_info().rss for process in deployment.coordinator))

    with heartbeats(sample, SAMPLE_S):
        yield samples


def measure(sites: int) -> str:
    with federation(sites) as ours:
        plain, masked = (summing_round(ours.transport, sites, masked=m) for m in (False, True))
        round_seconds(plain, 0, sites)
        with resident_bytes(ours) as small:
            empty = median_seconds(plain, 0, sites, rounds=15)
        with resident_bytes(ours) as large:
            round_seconds(plain, NETWORK_BYTES, sites)  # the first is slow, as the processes grow
            network = round_seconds(masked, NETWORK_BYTES, sites)
    return (
        f"{sites} sites: empty {empty:.3f} s, peak {max(small) / 1e6:.0f} MB; "
        f"45 MB masked {network:.1f} s, peak {max(large) / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    for sites in (3, 10, 30):
        print(measure(sites), flush=True)
