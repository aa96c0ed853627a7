"""A stock Flower SuperLink on loopback.

Its Control and Runtime APIs share the Fleet API's port and ask for no credentials, so the port
must never face a network. Its state is in memory: a new one knows no node and no run.
"""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import httpx

from fedmarker.flower.channel import Channel, LinkError, connect
from fedmarker.flower.library import control_pb2
from fedmarker.flower.timing import polls
from fedmarker_server.flower.certificates import create_certificates
from fedmarker_server.flower.processes import Child, ProcessGroup

HOST = "127.0.0.1"
START_DEADLINE_S = 120


@dataclass(frozen=True)
class SuperLink:
    url: str
    client: httpx.Client
    child: Child

    @property
    def control(self) -> Channel:
        return Channel(self.client, "control")

    def wait_until_ready(self) -> None:
        for waited in polls(longest_pause_s=0.05):
            self.child.check()
            try:
                request = control_pb2.ListNodesRequest()
                self.control.call("list-nodes", request, control_pb2.ListNodesResponse)
                return
            except LinkError:
                if waited > START_DEADLINE_S:
                    raise

    def register(self, public_key: bytes) -> int:
        """Admit the holder of a PEM public key, and return its node id."""
        request = control_pb2.RegisterNodeRequest(public_key=public_key)
        return self.control.call("register-node", request, control_pb2.RegisterNodeResponse).node_id


@dataclass(frozen=True)
class SecureSuperLink(SuperLink):
    authority: Path


@contextmanager
def start_superlink(group: ProcessGroup) -> Iterator[SecureSuperLink]:
    """Returns before it is ready, so that other work overlaps its start. It ends with `group`."""
    files = create_certificates(group.folder / "superlink", [HOST])
    options: list[str | Path] = [
        *("--ssl-ca-certfile", files.authority),
        *("--ssl-certfile", files.certificate, "--ssl-keyfile", files.key),
        "--enable-supernode-auth",
    ]
    child, port = _launch(group, options)
    url = f"https://{HOST}:{port}"
    with connect(url, files.authority) as client:
        yield SecureSuperLink(url, client, child, files.authority)


@contextmanager
def start_plain_superlink(group: ProcessGroup) -> Iterator[SuperLink]:
    """For use behind the gateway, which ends TLS and decides which keys are registered.

    It still checks the signature and the node id of every Fleet call.
    """
    child, port = _launch(group, ["--insecure"])
    url = f"http://{HOST}:{port}"
    with connect(url) as client:
        yield SuperLink(url, client, child)


def _launch(group: ProcessGroup, options: Sequence[str | Path]) -> tuple[Child, int]:
    port = free_port()
    arguments = [
        *stock_command("flower-superlink"),
        *("--host", HOST, "--port", str(port)),
        *("--isolation", "process"),  # it starts no app: the coordinator claims each run itself
        *options,
    ]
    return group.start("Flower's SuperLink", arguments, {"FLWR_LOG_LEVEL": "ERROR"}), port


def stock_command(name: str) -> list[str]:
    """Python's arguments for one of Flower's commands, which need not be on PATH."""
    entry = distribution("flwr").entry_points[name]
    return ["-c", f"from {entry.module} import {entry.attr} as main; main()"]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])
