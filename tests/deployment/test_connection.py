"""Certificates, proxies and clocks, and what a site is told when they fail."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from fedmarker.errors import FedmarkerError
from fedmarker.flower.library import Message
from fedmarker.flower.parcels import content_of
from fedmarker_client.connection import diagnosis
from fedmarker_client.flower import fleet as fleet_module
from fedmarker_client.flower.fleet import online
from fedmarker_server.flower import certificates
from fedmarker_server.flower.certificates import create_certificates
from fedmarker_server.flower.superlink import free_port
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.transport import open_transport
from tests.deployment.calls import ROWS, coordinator, invite, join, moved
from tests.deployment.federation import HOST, Federation, until
from tests.deployment.proxy import LOGIN, proxy_to


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    for name in ("https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def invitation(federation, request):
    return invite(federation, request.node.name)


def failure(federation, invitation, **options):
    with pytest.raises(FedmarkerError) as caught:
        join(federation, invitation, **options)
    return str(caught.value)


def shift_clock(monkeypatch, module, **difference):
    class Shifted(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(**difference)

    monkeypatch.setattr(module, "datetime", Shifted)


def test_an_own_certificate_works_and_its_key_stays_out_of_invitations(tmp_path):
    own = create_certificates(tmp_path / "own", [HOST])
    (both := tmp_path / "both.pem").write_text(own.certificate.read_text() + own.key.read_text())
    with Federation(tmp_path) as federation:
        federation.start_service("--certificate", both, "--key", both)
        federation.join("north", ROWS)
        assert "north  enrolled" in coordinator(federation.home, "status")
    assert "PRIVATE" not in (tmp_path / "north.invitation").read_text()


def test_a_certificate_for_another_name_is_refused_at_init(tmp_path):
    own = create_certificates(tmp_path / "own", ["other.example.org"])
    options = ("--host", "fl.example.org", "--certificate", own.certificate, "--key", own.key)
    with pytest.raises(FedmarkerError, match=r"Sites would refuse.*Hostname mismatch"):
        coordinator(CoordinatorHome(tmp_path), "init", *options)


@pytest.mark.parametrize("by", ["option", "environment"])
def test_a_site_works_through_a_proxy(federation, by):
    with proxy_to(federation.port) as (proxy, asked):
        url = f"http://{LOGIN}@{proxy}"
        join(federation, invite(federation, by), proxy=url if by == "option" else None)
        asked.clear()
        agent = federation.start_site(by, {} if by == "option" else {"HTTPS_PROXY": url})
        agent.says("is connected")
        assert LOGIN not in agent.stop()
    assert set(asked) == {f"{HOST}:{federation.port}"}


def test_no_proxy_is_heeded(federation, invitation, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"{HOST}:{free_port()}")
    assert failure(federation, invitation).startswith("Proxy: no connection")
    monkeypatch.setenv("NO_PROXY", HOST)
    join(federation, invitation)


def test_a_proxy_is_blamed(federation, invitation):
    with proxy_to(free_port()) as (proxy, _):
        assert "credentials" in failure(federation, invitation, proxy=proxy)
        said = failure(federation, invitation, proxy=f"{LOGIN}@{proxy}")
    assert said.startswith("Proxy: it refused") and LOGIN not in said
    assert "must look like" in failure(federation, invitation, proxy=f"socks5://{proxy}")


def test_dns_is_blamed(federation, invitation, monkeypatch):
    def resolver(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    said = failure(federation, moved(invitation, url="https://fl.invalid:8443"))
    assert said.startswith("DNS: this machine cannot resolve fl.invalid")
    assert "resolve the proxy p.invalid" in failure(federation, invitation, proxy="p.invalid:3128")


def test_the_port_is_blamed(federation, invitation):
    closed = moved(invitation, url=f"https://{HOST}:{free_port()}")
    assert failure(federation, closed).startswith("Port: nothing answers")
    with proxy_to(0) as (plain_http, _):
        said = failure(federation, moved(invitation, url=f"https://{plain_http}"))
    assert said.startswith("Port: what answers")


def test_the_certificate_is_blamed(federation, invitation, tmp_path):
    other = create_certificates(tmp_path, [HOST]).authority.read_text()
    assert "does not vouch for" in failure(federation, moved(invitation, certificates=other))
    renamed = moved(invitation, url=f"https://fl.invalid:{federation.port}")
    with proxy_to(federation.port) as (proxy, _):
        assert "not made out to" in failure(federation, renamed, proxy=f"{LOGIN}@{proxy}")


@pytest.mark.parametrize(
    ("days", "words"), [(9, "Clock: "), (-9999, "Certificate: it has expired")]
)
def test_a_certificate_out_of_its_time(federation, invitation, tmp_path, monkeypatch, days, words):
    shift_clock(monkeypatch, certificates, days=days)
    files = create_certificates(tmp_path, [HOST])
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(files.certificate, files.key)
    with (
        context.wrap_socket(socket.create_server((HOST, 0)), server_side=True) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        server.settimeout(30)
        pool.submit(server.accept)
        url = f"https://{HOST}:{server.getsockname()[1]}"
        there = moved(invitation, url=url, certificates=files.authority.read_text())
        assert failure(federation, there).startswith(words)


@pytest.mark.parametrize(("minutes", "words"), [(30, "30 minutes ahead"), (-9, "9 minutes behind")])
def test_the_clock_is_blamed(federation, invitation, monkeypatch, minutes, words):
    for module in (fleet_module, diagnosis):
        shift_clock(monkeypatch, module, minutes=minutes)
    assert failure(federation, invitation).startswith(f"Clock: this machine's is {words}")


@pytest.mark.parametrize("minutes", [2, -2])
def test_a_small_clock_difference_works(federation, invitation, monkeypatch, minutes):
    shift_clock(monkeypatch, fleet_module, minutes=minutes)
    monkeypatch.setattr("flwr.app.message.message.now", lambda: fleet_module.datetime.now(UTC))
    route, key = join(federation, invitation)
    with (
        route.connect() as client,
        online(client, key) as fleet,
        open_transport(federation.home, [route.site], deadline_s=60) as transport,
        ThreadPoolExecutor(1) as pool,
    ):
        future = pool.submit(transport.exchange, {route.site: b"ping"})
        fleet.send(Message(content_of(b"pong"), reply_to=until(fleet.receive)))
        assert future.result(60) == {route.site: b"pong"}
