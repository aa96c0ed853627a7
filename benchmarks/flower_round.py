"""A round with fedmarker's warm agents, beside one with stock Flower SuperNodes.

Three sites on loopback behind a stock SuperLink, with TLS and node authentication on both sides.
Every site gets the same payload and returns one of its own, of the same size. The stock side is
given its best case: an app that imports only Flower, the payload as one array, and a Grid polled
every 50 ms where `send_and_receive` would sleep for 3 s.
"""

import os
import statistics
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fedmarker.flower.library import SUPERLINK_NODE_ID, TASK_TOKEN_HEADER
from fedmarker_client.flower.keys import NodeKey
from fedmarker_server.flower.processes import process_group
from fedmarker_server.flower.run import MANIFEST, open_run
from fedmarker_server.flower.superlink import HOST, free_port, start_superlink, stock_command
from fedmarker_server.flower.transport import FlowerTransport
from fedmarker_simulation.engines.flower import flower_engine

SITES = ("north", "south", "west")
# Name, bytes each way, our rounds, stock rounds, and the least speed-up that passes.
CASES = (("empty", 0, 50, 5, 10), ("45 MB", 45_000_000, 3, 3, 3))
MARK_STEP = 1 << 16
STOCK_APP = f"""
import os
from flwr.app import Message
from flwr.clientapp import ClientApp

client = ClientApp()

@client.query()
def query(request, context):
    for record in request.content.array_records.values():
        reply = bytearray(record["payload"].data)
        reply[::{MARK_STEP}] = os.urandom(len(reply[::{MARK_STEP}]))
        record["payload"].data = bytes(reply)
    return Message(request.content, reply_to=request)
"""

Round = Callable[[bytes], list[bytes]]


class Site:
    """Changes bytes all along the payload, so that the SuperLink cannot share replies' chunks."""

    def __init__(self, home: Path) -> None:
        pass

    def handle(self, request: bytes) -> bytes:
        reply = bytearray(request)
        reply[::MARK_STEP] = os.urandom(len(reply[::MARK_STEP]))
        return bytes(reply)


@contextmanager
def warm_agents() -> Iterator[Round]:
    with flower_engine(dict.fromkeys(SITES, Path()), node=f"{Path(__file__).stem}:Site") as engine:
        yield lambda payload: list(engine.exchange(dict.fromkeys(SITES, payload)).values())


@contextmanager
def stock_supernodes() -> Iterator[Round]:
    # Imported after fedmarker.flower, which switches Flower's telemetry off.
    from flwr.app import Array, ArrayRecord, Message, RecordDict
    from flwr.cli.build import build_fab_from_files
    from flwr.supercore.run import Run
    from flwr.supercore.task_identity import TaskIdentity
    from flwr.superlink.grid import HttpGrid

    def one_round(payload: bytes) -> list[bytes]:
        content = RecordDict()
        if payload:
            array = Array(dtype="uint8", shape=(len(payload),), stype="bytes", data=payload)
            content["arrays"] = ArrayRecord({"payload": array})
        waiting = set(grid.push_messages([Message(content, n, "query") for n in nodes.values()]))
        replies = []
        while waiting:
            time.sleep(0.05)
            group.check()
            for reply in grid.pull_messages(waiting):
                waiting.remove(reply.metadata.reply_to_message_id)
                records = reply.content.array_records
                replies.append(records["arrays"]["payload"].data if records else b"")
        return replies

    files = {"pyproject.toml": MANIFEST.encode(), "installed.py": STOCK_APP.encode()}
    bundle, _ = build_fab_from_files(files)
    with process_group() as group, start_superlink(group) as link:
        link.wait_until_ready()
        address, nodes = link.url.removeprefix("https://"), {}
        for site in SITES:
            key_file = group.folder / f"{site}.key"
            nodes[site] = link.register(NodeKey.create(key_file).public)
            arguments = [
                *stock_command("flower-supernode"),
                *("--superlink", address, "--root-certificates", str(link.authority)),
                *("--auth-supernode-private-key", str(key_file)),
                *("--host", HOST, "--port", str(free_port())),
            ]
            group.start(f"SuperNode {site}", arguments, {"FLWR_HOME": str(group.folder / site)})
        with open_run(link, bundle) as run:
            FlowerTransport(run, nodes, group.check).wait_for_sites(deadline_s=120)
            TaskIdentity.run_id, TaskIdentity.node_id = run.id, SUPERLINK_NODE_ID
            TaskIdentity.task_id = 1
            token = run.runtime.credentials()[TASK_TOKEN_HEADER]
            grid = HttpGrid(address, root_certificates=link.authority.read_bytes(), token=token)
            with closing(grid):
                grid.set_run(Run.create_empty(run.id))
                yield one_round


def median_seconds(one_round: Round, size: int, rounds: int) -> float:
    seconds = []
    for _ in range(rounds):
        payload = os.urandom(size)
        start = time.perf_counter()
        replies = one_round(payload)
        seconds.append(time.perf_counter() - start)
        assert [len(reply) for reply in replies] == [size] * len(SITES)
    return statistics.median(seconds)


def main() -> int:
    os.environ.update(
        PYTHONPATH=str(Path(__file__).parent),  # the agents import `Site` from this file
        PATH=sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        no_proxy="*",  # stock Flower would send loopback traffic to a proxy
    )
    with warm_agents() as one_round:
        one_round(b"")
        ours = [median_seconds(one_round, size, rounds) for _, size, rounds, _, _ in CASES]
    with stock_supernodes() as one_round:
        one_round(b"")
        stock = [median_seconds(one_round, size, rounds) for _, size, _, rounds, _ in CASES]
    passed = True
    for (name, *_, target), warm, cold in zip(CASES, ours, stock, strict=True):
        print(
            f"{name} round: warm agents {warm:.3f} s, stock SuperNodes {cold:.2f} s, "
            f"{cold / warm:.1f}x (target {target}x)"
        )
        passed &= cold / warm >= target
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
