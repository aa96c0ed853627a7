"""Stock Flower: SuperNodes straight on a SuperLink, with TLS and node authentication.

It is given its best case: an app that imports only Flower and NumPy, the weights as one array, no
array at all in an empty round, and a Grid polled every 50 ms where `send_and_receive` sleeps 3 s.
"""

import os
import sysconfig
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from fedmarker.flower.library import SUPERLINK_NODE_ID, TASK_TOKEN_HEADER
from fedmarker_client.flower.keys import NodeKey
from fedmarker_server.flower.processes import ProcessGroup, process_group
from fedmarker_server.flower.run import MANIFEST, open_run
from fedmarker_server.flower.superlink import (
    HOST,
    SuperLink,
    free_port,
    start_superlink,
    stock_command,
)
from fedmarker_server.flower.transport import FlowerTransport
from rounds.work import Round, Weights


@contextmanager
def stock_flower(sites: int) -> Iterator[Round]:
    # Imported after fedmarker.flower, which switches Flower's telemetry off.
    from flwr.app import ArrayRecord, Message, RecordDict
    from flwr.cli.build import build_fab_from_files
    from flwr.supercore.run import Run
    from flwr.supercore.task_identity import TaskIdentity
    from flwr.superlink.grid import HttpGrid

    def one_round(weights: Weights) -> Weights:
        content = RecordDict({"arrays": ArrayRecord([weights])} if weights.size else {})
        waiting = set(grid.push_messages([Message(content, n, "query") for n in nodes.values()]))
        total = np.zeros_like(weights)
        while waiting:
            time.sleep(0.05)
            group.check()
            for reply in grid.pull_messages(waiting):
                waiting.remove(reply.metadata.reply_to_message_id)
                for record in reply.content.array_records.values():
                    total += record.to_numpy_ndarrays()[0]
        return total

    os.environ["no_proxy"] = "*"  # stock Flower would send loopback traffic to a proxy
    bundle, _ = build_fab_from_files(
        {
            "pyproject.toml": MANIFEST.encode(),
            "installed.py": Path(__file__).with_name("stock_app.py").read_bytes(),
            "work.py": Path(__file__).with_name("work.py").read_bytes(),
        }
    )
    with process_group() as group, start_superlink(group) as link:
        link.wait_until_ready()
        nodes = {f"site-{number}": _start_supernode(group, link, number) for number in range(sites)}
        with open_run(link, bundle) as run:
            FlowerTransport(run, nodes, group.check).wait_for_sites(deadline_s=120)
            TaskIdentity.run_id, TaskIdentity.node_id = run.id, SUPERLINK_NODE_ID
            TaskIdentity.task_id = 1
            grid = HttpGrid(
                link.url.removeprefix("https://"),
                root_certificates=link.authority.read_bytes(),
                token=run.runtime.credentials()[TASK_TOKEN_HEADER],
            )
            with closing(grid):
                grid.set_run(Run.create_empty(run.id))
                yield one_round


def _start_supernode(group: ProcessGroup, link: SuperLink, number: int) -> int:
    key_file = group.folder / f"site-{number}.key"
    node = link.register(NodeKey.create(key_file).public)
    arguments = [
        *stock_command("flower-supernode"),
        *("--superlink", link.url.removeprefix("https://")),
        *("--root-certificates", str(link.authority)),
        *("--auth-supernode-private-key", str(key_file)),
        *("--host", HOST, "--port", str(free_port())),
        *("--node-config", f"number={number}"),
    ]
    environment = {
        "FLWR_HOME": str(group.folder / f"site-{number}"),
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
    }
    group.start(f"SuperNode {number}", arguments, environment)
    return node
