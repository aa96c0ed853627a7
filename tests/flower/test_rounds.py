import json
import random
from pathlib import Path

import psutil
import pytest

from fedmarker.errors import FedmarkerError
from fedmarker.flower.parcels import CHUNK_BYTES, INLINE_BYTES
from fedmarker_simulation.engines.flower import flower_engine
from tests.flower.sites import NODE, SECRET

SITES = ("north", "south", "west")


@pytest.fixture(scope="module")
def transport():
    with flower_engine({site: Path(site) for site in SITES}, node=NODE) as transport:
        yield transport


def echoes(requests):
    return {site: request and site.encode() + request for site, request in requests.items()}


@pytest.mark.parametrize("size", [0, 1, INLINE_BYTES, INLINE_BYTES + 1, 2 * CHUNK_BYTES + 7])
def test_one_payload_for_all(transport, size):
    requests = dict.fromkeys(SITES, random.Random(size).randbytes(size))
    assert transport.exchange(requests) == echoes(requests)


def test_any_subset_in_any_order(transport):
    rng = random.Random(0)
    for _ in range(30):
        sites = rng.sample(SITES, rng.randint(0, 3))
        requests = {site: rng.randbytes(rng.choice([0, 9, 9, INLINE_BYTES + 9])) for site in sites}
        assert list(transport.exchange(requests).items()) == list(echoes(requests).items())


def test_chunks_that_repeat_within_and_between_messages(transport):
    zeros = bytes(3 * CHUNK_BYTES)
    requests = {"north": zeros, "south": b"send %d" % len(zeros), "west": b"send %d" % len(zeros)}
    for _ in range(2):
        replies = transport.exchange(requests)
        assert replies == {"north": b"north" + zeros, "south": zeros, "west": zeros}


def test_a_failure_names_the_site_and_its_round_leaves_no_stale_reply(transport):
    with pytest.raises(FedmarkerError, match="Site south could not answer") as caught:
        transport.exchange({"north": b"sleep 0.5", "south": b"raise"})
    assert SECRET not in str(caught.value)
    requests = dict.fromkeys(SITES, b"next")
    assert transport.exchange(requests) == echoes(requests)


def test_sites_talk_to_loopback_alone(transport):
    environment = json.loads(transport.exchange({"north": b"environment"})["north"])
    assert environment["FLWR_TELEMETRY_ENABLED"] == "0"
    assert environment["FLWR_DISABLE_UPDATE_CHECK"] == "1"
    assert Path(environment["FLWR_HOME"]).parent.stat().st_mode & 0o777 == 0o700
    sockets = [s for child in psutil.Process().children() for s in child.net_connections()]
    assert {end.ip for s in sockets for end in (s.laddr, s.raddr) if end} == {"127.0.0.1"}
    assert sum(s.status == psutil.CONN_LISTEN for s in sockets) == 1


@pytest.mark.slow
def test_work_may_outlast_every_heartbeat_deadline(transport):
    assert transport.exchange({"north": b"sleep 75"}) == {"north": b"northsleep 75"}
    assert transport.exchange({"south": b"!"}) == {"south": b"south!"}
