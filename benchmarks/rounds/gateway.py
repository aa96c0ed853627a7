"""A deployment on loopback: `coordinator start`, and enrolled sites that reach it over TLS."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from fedmarker.enrolment import Invitation
from fedmarker.federation.transport import Transport
from fedmarker.flower.timing import polls
from fedmarker_server.flower.processes import process_group
from fedmarker_server.flower.superlink import HOST, START_DEADLINE_S, free_port
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.identity import address, initialise
from fedmarker_server.service.roster import Roster
from fedmarker_server.service.transport import open_transport
from rounds.sums import site_names

FEDMARKER = ("-c", "from fedmarker.cli import main; main()")
SITE_ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).parents[1]), "no_proxy": "*"}


@dataclass(frozen=True)
class Deployment:
    transport: Transport
    coordinator: list[psutil.Process]
    """The gateway, its SuperLink, and this process, which stands for `coordinator run`."""


@contextmanager
def federation(sites: int) -> Iterator[Deployment]:
    names = site_names(sites)
    with process_group() as group:
        home = CoordinatorHome(group.folder / "coordinator")
        initialise(home, HOST, free_port(), None)
        start = ("coordinator", "start", "--dir", home.path, "--bind", HOST, "--metrics", "off")
        service = group.start("The coordinator", [*FEDMARKER, *start], {})

        def wait_for(line: str) -> None:
            for waited in polls(longest_pause_s=0.2):
                group.check()
                if line in service.log.read_text():
                    return
                if waited > START_DEADLINE_S:
                    raise TimeoutError(f"The coordinator never said: {line}")

        wait_for("Ready for studies.")
        coordinator = address(home, home.settings())
        for name in names:
            file = group.folder / f"{name}.invitation"
            with Roster(home).invite(name) as enrolment:
                file.write_bytes(Invitation(coordinator=coordinator, enrolment=enrolment).dump())
            group.start(f"Site {name}", ("-m", "rounds.site", file, str(sites)), SITE_ENVIRONMENT)
        for name in names:
            wait_for(f"Site {name} is online.")
        gateway = psutil.Process(service.process.pid)
        with open_transport(home, names, deadline_s=60) as transport:
            yield Deployment(transport, [gateway, *gateway.children(), psutil.Process()])
