"""What the public port refuses. After each test it must still carry a round."""

import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256

import pytest

from fedmarker.enrolment import ENROL_PATH, REFUSAL_HEADER
from fedmarker.errors import FedmarkerError
from fedmarker.flower import parcels
from fedmarker.flower.channel import LinkError, post
from fedmarker.flower.library import Message, fleet_pb2, message_pb2
from fedmarker.flower.parcels import CHUNK_BYTES, MAX_CHUNKS, content_of, pack, payload_of
from fedmarker_client.flower import fleet as fleet_module
from fedmarker_client.flower.fleet import credentials, online
from fedmarker_client.flower.keys import NodeKey
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.session import CALLS
from fedmarker_server.service.transport import open_transport
from tests.deployment.calls import coordinator, invite, join
from tests.deployment.federation import HOST, until


@pytest.fixture(scope="module")
def sites(federation):
    return {site: join(federation, invite(federation, site)) for site in ("north", "south")}


@pytest.fixture(scope="module")
def client(sites):
    with sites["north"][0].connect() as client:
        yield client


@pytest.fixture(scope="module")
def key(sites):
    return sites["north"][1]


@pytest.fixture(scope="module")
def transport(federation, sites):
    with open_transport(federation.home, sites, deadline_s=60) as transport:
        yield transport


@contextmanager
def round_with(transport, fleet, payload=b"ping"):
    """Yields the reply that north owes, and sends it afterwards."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(transport.exchange, {"north": payload})
    request = until(fleet.receive)
    reply = Message(content_of(payload_of(request)[::-1]), reply_to=request)
    try:
        yield reply
    finally:
        fleet.send(reply)
    assert future.result(60) == {"north": payload[::-1]}


@pytest.fixture
def fleet(client, key, transport):
    with online(client, key) as fleet:
        time.sleep(0.35)  # until the transport has seen this session
        yield fleet
        with round_with(transport, fleet):
            pass


@contextmanager
def refused(code):
    with pytest.raises(LinkError) as caught:
        yield
    assert caught.value.headers[REFUSAL_HEADER] == code


def raw(federation, route, text):
    with (
        socket.create_connection((HOST, federation.port), timeout=5) as plain,
        route.coordinator.trust().wrap_socket(plain, server_hostname=HOST) as secure,
    ):
        secure.sendall(text.encode())
        return secure.recv(1000).decode()


def test_only_the_agents_calls_are_served(federation, fleet, client, key):
    for path in (
        "/v1/control/list-nodes",
        "/v1/control/start-run",
        "/v1/runtime/acquire-task",
        "/v1/fleet/register-node",
        "/v1/fleet/get-fab",
        "/v1/fleet/%2e%2e/control/list-nodes",
        "/metrics",
    ):
        with refused("not_served"):
            post(client, path, b"", credentials(key))
    assert client.get("/v1/fleet/pull-messages").status_code == 404
    assert federation.metrics()["fedmarker_coordinator_refusals_total", "not_served"] == 8


def test_strangers_are_refused(fleet, client, key, tmp_path):
    stranger = NodeKey.create(tmp_path / "key")
    with refused("unenrolled"), online(client, stranger):
        pass
    forged = credentials(key) | {"flwr-signature": credentials(stranger)["flwr-signature"]}
    for headers in ({}, forged, dict.fromkeys(forged, "x")):
        with refused("bad_signature"):
            post(client, "/v1/fleet/pull-messages", b"", headers)


def test_an_oversized_body_is_refused_unread(federation, fleet, sites, key):
    headers = "".join(f"{name}: {value}\r\n" for name, value in credentials(key).items())
    for path in (ENROL_PATH, *(f"/v1/fleet/{method}" for method in CALLS)):
        head = f"POST {path} HTTP/1.1\r\nHost: x\r\n{headers}"
        sized = f"{head}Content-Length: {2 * CHUNK_BYTES}\r\n\r\n"
        assert " 413 " in raw(federation, sites["north"][0], sized)
    assert " 400 " in raw(
        federation, sites["north"][0], f"{head}Transfer-Encoding: chunked\r\n\r\n"
    )


def test_malformed_calls_are_refused(federation, fleet, sites, client, key):
    for path in (ENROL_PATH, *(f"/v1/fleet/{method}" for method in CALLS)):
        with refused("malformed"):
            post(client, path, b"\xff" * 99, credentials(key))
    empty = fleet_pb2.PushMessagesRequest(node=fleet.node)
    with refused("malformed"):
        fleet.channel.call("push-messages", empty, fleet_pb2.PushMessagesResponse)
    assert " 400 " in raw(federation, sites["north"][0], "not http at all\r\n\r\n")


def test_a_message_past_the_limit_is_refused_by_its_list_of_chunks(fleet, transport):
    chunks = [(sha256(b"%d" % n).hexdigest(), None) for n in range(MAX_CHUNKS + 1)]
    with round_with(transport, fleet) as reply, refused("oversized"):
        parcel = pack(reply, chunks, "")
        request = fleet_pb2.PushMessagesRequest(
            node=fleet.node, messages_list=[parcel.message], message_object_trees=[parcel.tree]
        )
        fleet.channel.call("push-messages", request, fleet_pb2.PushMessagesResponse)


def test_a_request_past_the_limit_is_not_sent(fleet, transport, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(FedmarkerError, match="limit of 2 MiB"):
        patch.setattr(parcels, "MAX_MESSAGE_BYTES", 2 << 20)
        transport.exchange({"north": bytes(3 << 20)})


def test_a_site_cannot_speak_for_another(fleet, transport, sites, client):
    payload = random.Random(0).randbytes(2 * CHUNK_BYTES + 1)
    with online(client, sites["south"][1]) as south, round_with(transport, fleet, payload) as reply:
        with refused("not_yours"):
            south.send(reply)
        with refused("not_yours"):
            replace(south, node=fleet.node).receive()
        name = parcels.split(payload)[0][0]
        pull = message_pb2.PullObjectRequest(node=south.node, object_id=name)
        with refused("not_yours"):
            south.channel.call("pull-object", pull, message_pb2.PullObjectResponse)


def test_a_copy_of_a_site_displaces_the_original(sites, client, monkeypatch):
    with online(client, sites["south"][1]) as first:
        monkeypatch.setattr(fleet_module, "AGENT", "another process")
        with online(client, sites["south"][1]), refused("replaced"):
            monkeypatch.undo()
            first.receive()


def test_one_run_at_a_time(federation, transport):
    with (
        pytest.raises(FedmarkerError, match="running in this folder already"),
        open_transport(federation.home, [], deadline_s=1),
    ):
        pass


def test_a_site_at_work_is_not_missing(federation, client, key, transport, monkeypatch):
    with online(client, key) as fleet:
        time.sleep(0.35)
        monkeypatch.setattr(transport.attendance, "_deadline_s", 0)
        with round_with(transport, fleet):
            time.sleep(1)


def test_a_missing_service_is_named(tmp_path):
    coordinator(home := CoordinatorHome(tmp_path), "init", "--host", HOST)
    with (
        open_transport(home, [], deadline_s=0.3) as transport,
        pytest.raises(FedmarkerError, match=r"coordinator start.*\n.*same command resumes"),
    ):
        transport.exchange({"north": b""})
