"""A Flower run in which the calling process is the ServerApp.

Flower would start the app in a process of its own. Claiming the run's task instead keeps the study
in the caller, with its progress bars, its errors and its Ctrl-C.
"""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import httpx

from fedmarker.flower.channel import Channel, LinkError
from fedmarker.flower.library import TASK_TOKEN_HEADER, TaskType, control_pb2, fab_pb2, runtime_pb2
from fedmarker.flower.timing import heartbeats

# A run needs an app bundle. This one holds no code, and nothing loads what it names.
MANIFEST = """
[project]
name = "fedmarker"
version = "1.0.0"

[tool.flwr.app]
publisher = "fedmarker"
components = { serverapp = "installed:server", clientapp = "installed:client" }
"""


class Link(Protocol):
    @property
    def client(self) -> httpx.Client: ...


@dataclass(frozen=True)
class Run:
    id: int
    runtime: Channel

    def beat(self) -> None:
        request = runtime_pb2.SendTaskHeartbeatRequest()
        self.runtime.call("send-task-heartbeat", request, runtime_pb2.SendTaskHeartbeatResponse)


@contextmanager
def open_run(link: Link, bundle: bytes | None = None) -> Iterator[Run]:
    """Leaving the block stops the run, and the SuperLink drops all its messages.

    Only stock SuperNodes need a `bundle`: it is the app that they download and run.
    """
    control = Channel(link.client, "control")
    start = control_pb2.StartRunRequest(fab=fab_pb2.Fab(content=bundle or _empty_bundle()))
    control.call("start-run", start, control_pb2.StartRunResponse)
    claim = Channel(link.client, "runtime").call(
        "acquire-task",
        runtime_pb2.AcquireTaskRequest(supported_task_types=[TaskType.SERVER_APP]),
        runtime_pb2.AcquireTaskResponse,
    )
    runtime = Channel(link.client, "runtime", lambda: {TASK_TOKEN_HEADER: claim.token})
    run = Run(claim.task.run_id, runtime)
    try:
        begin = runtime_pb2.PullTaskInputRequest()
        runtime.call("pull-task-input", begin, runtime_pb2.PullTaskInputResponse)
        with heartbeats(run.beat):
            yield run
    finally:
        with suppress(LinkError):
            _stop(control, run.id)


def stop_all_runs(link: Link) -> None:
    """A killed caller leaves its run behind, with requests that may never be complete."""
    control = Channel(link.client, "control")
    runs = control.call("list-runs", control_pb2.ListRunsRequest(), control_pb2.ListRunsResponse)
    for run_id, run in runs.run_dict.items():
        if run.status.status != "finished":
            _stop(control, run_id)


def _stop(control: Channel, run_id: int) -> None:
    control.call("stop-run", control_pb2.StopRunRequest(run_id=run_id), control_pb2.StopRunResponse)


def _empty_bundle() -> bytes:
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr(zipfile.ZipInfo("pyproject.toml"), MANIFEST)
    return bundle.getvalue()
