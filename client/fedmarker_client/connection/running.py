"""`site start`: stay connected and answer, whatever happens to the network or the coordinator."""

import random
import time
from typing import NoReturn

from fedmarker.daemon import alone, announce, serve_metrics
from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import LinkError
from fedmarker_client.connection.diagnosis import diagnose, is_final
from fedmarker_client.connection.metrics import DEFAULT_PORT, Handler, Metrics
from fedmarker_client.connection.route import Route
from fedmarker_client.flower.agent import answer, client_app
from fedmarker_client.flower.fleet import online
from fedmarker_client.flower.keys import NodeKey
from fedmarker_client.home import SiteHome

FIRST_PAUSE_S = 0.25
LONGEST_PAUSE_S = 5.0
BACK_OFF = 1.3


def run_site(home: SiteHome, *, metrics: str | None, handle: Handler | None = None) -> NoReturn:
    """Answers with the site's node, or with `handle`. Raises once the site is shut out."""
    route = Route.read(home)
    with alone(home.keys / "start.lock", "`fedmarker site start` is running here already."):
        counts = Metrics()
        serve_metrics(counts.registry, metrics, DEFAULT_PORT)
        if handle is None:
            from fedmarker_client.node import Node  # slow to import, and unused with `handle`

            handle = Node(home.path, on_refusal=counts.refused).handle
        _stay_connected(route, NodeKey(home.keys / route.key_file), counts.measured(handle), counts)


def _stay_connected(route: Route, key: NodeKey, handle: Handler, counts: Metrics) -> NoReturn:
    app, pause_s, told = client_app(handle), FIRST_PAUSE_S, ""
    with route.connect() as client:
        while True:
            try:
                with online(client, key) as fleet, counts.connected.track_inprogress():
                    pause_s, told = FIRST_PAUSE_S, ""
                    announce(f"Site {route.site} is connected to {route.coordinator.url}.")
                    answer(fleet, app)
            except LinkError as error:
                problem = diagnose(error, route)
                if is_final(error):
                    raise FedmarkerError(problem) from error
                if problem != told:
                    announce(f"{problem} Trying again until it works.")
                    told = problem
            time.sleep(pause_s * random.uniform(0.7, 1))  # so that sites do not return in step
            pause_s = min(pause_s * BACK_OFF, LONGEST_PAUSE_S)
