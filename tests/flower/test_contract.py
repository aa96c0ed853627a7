"""What is assumed of Flower's private side, checked on a real SuperLink."""

import ast
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import requires, version
from pathlib import Path

import pytest

from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import Channel, LinkError, connect
from fedmarker.flower.library import Message, fleet_pb2, message_pb2
from fedmarker.flower.parcels import CHUNK_BYTES, content_of, split
from fedmarker.flower.timing import polls
from fedmarker_client.flower import agent
from fedmarker_client.flower.fleet import online
from fedmarker_client.flower.keys import NodeKey
from fedmarker_server.flower.certificates import create_certificates
from fedmarker_server.flower.processes import process_group
from fedmarker_server.flower.run import open_run
from fedmarker_server.flower.superlink import start_superlink
from fedmarker_server.flower.transport import FlowerTransport, SiteError
from tests.flower.sites import ROOT, SECRET, Puppet

APP = agent.client_app(Puppet(Path("north")).handle)


@pytest.fixture(scope="module")
def link():
    with process_group() as group, start_superlink(group) as link:
        link.wait_until_ready()
        yield link


@pytest.fixture
def key(tmp_path):
    return NodeKey.create(tmp_path / "node.key")


@pytest.fixture
def fleet(link, key):
    link.register(key.public)
    with online(link.client, key) as fleet:
        yield fleet


@pytest.fixture
def run(link):
    with open_run(link) as run:
        yield run


@pytest.fixture
def ask(run, fleet):
    """Start a round; give its future, and the request as the site got it."""
    transport = FlowerTransport(run, {"north": fleet.node.node_id}, lambda: None)
    with ThreadPoolExecutor(1) as pool:

        def ask(payload):
            future = pool.submit(transport.exchange, {"north": payload})
            for waited in polls(longest_pause_s=0.05):
                assert waited < 60
                if request := fleet.receive():
                    return future, request

        yield ask


def test_flower_is_pinned_and_imported_in_one_module():
    assert f"flwr=={version('flwr')}" in requires("fedmarker")
    importers = {
        path.relative_to(ROOT).as_posix()
        for package in ("shared", "client", "server", "simulation")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        and ast.unparse(node).split()[1][:4] == "flwr"
    }
    assert importers == {"shared/fedmarker/flower/library.py"}


def test_telemetry_is_off_before_flower_reads_its_switches():
    code = (
        "import fedmarker.flower.library;"
        "from flwr.supercore import constant, telemetry;"
        "print(telemetry.FLWR_TELEMETRY_ENABLED, constant.FLWR_UPDATE_CHECK_URL)"
    )
    clean = {name: value for name, value in os.environ.items() if not name.startswith("FLWR_")}
    printed = subprocess.check_output([sys.executable, "-c", code], env=clean, text=True)
    assert printed.startswith("0 https://127.0.0.1:")


def test_an_unregistered_key_is_refused(link, key):
    with pytest.raises(LinkError, match="not registered"):
        agent.serve(link.client, key, APP)


def test_an_unsigned_request_is_refused(link, fleet):
    request = fleet_pb2.PullMessagesRequest(node=fleet.node)
    with pytest.raises(LinkError, match="HTTP 401"):
        Channel(link.client, "fleet").call("pull-messages", request, fleet_pb2.PullMessagesResponse)


def test_another_authority_is_not_trusted(link, key, tmp_path):
    other = create_certificates(tmp_path, ["127.0.0.1", "localhost"]).authority
    with connect(link.url, other) as client, pytest.raises(LinkError, match="CERTIFICATE_VERIFY"):
        agent.serve(client, key, APP)


def test_a_damaged_key_file_is_named(tmp_path):
    (tmp_path / "node.key").write_text("not a key")
    with pytest.raises(FedmarkerError, match=r"node\.key is not a site's key"):
        NodeKey(tmp_path / "node.key")


def test_a_key_serves_one_agent_at_a_time(link, key, run):
    transport = FlowerTransport(run, {"north": link.register(key.public)}, lambda: None)
    for _ in range(2):
        with online(link.client, key), pytest.raises(LinkError, match="in use"):
            transport.wait_for_sites(deadline_s=0)
            agent.serve(link.client, key, APP)
        with pytest.raises(SiteError, match="Site north is not connected"):
            transport.wait_for_sites(deadline_s=0)
        with pytest.raises(SiteError, match="Site north is not connected"):
            transport.exchange({"north": b""})


def test_an_exception_leaves_as_a_bare_code(ask, fleet, caplog):
    future, request = ask(b"raise")
    reply = agent._reply(APP, request)
    fleet.send(reply)
    assert isinstance(future.exception(), SiteError)
    assert SECRET.encode() not in reply.deflate()
    assert SECRET in caplog.text


def test_small_rounds_reuse_one_id_and_refuse_a_repeated_reply(ask, fleet):
    future, first = ask(b"one")
    reply = Message(content_of(b"first"), reply_to=first)
    fleet.send(reply)
    assert future.result() == {"north": b"first"}
    future, second = ask(b"two")
    fleet.send(reply)
    with pytest.raises(SiteError, match="does not fit"):
        future.result()
    assert second.metadata.message_id == first.metadata.message_id


def test_large_payloads_are_freed_once_received(ask, fleet, run):
    payload = b"x" * (CHUNK_BYTES + 1)
    future, request = ask(payload)
    fleet.send(agent._reply(APP, request))
    for name, _ in [*split(payload), *split(future.result()["north"])]:
        pull = message_pb2.PullObjectRequest(node=fleet.node, run_id=run.id, object_id=name)
        answer = fleet.channel.call("pull-object", pull, message_pb2.PullObjectResponse)
        assert not answer.object_found


def test_a_reply_to_a_stopped_run_is_refused_as_the_agent_expects(link, fleet):
    with ThreadPoolExecutor(1) as pool, open_run(link) as run:
        transport = FlowerTransport(run, {"north": fleet.node.node_id}, lambda: None)
        future = pool.submit(transport.exchange, {"north": b""})
        request = next(filter(None, (fleet.receive() for _ in polls(longest_pause_s=0.05))))
    with pytest.raises(LinkError) as caught:
        fleet.send(agent._reply(APP, request))
    assert caught.value.status in agent.RUN_ENDED
    assert isinstance(future.exception(), FedmarkerError)
