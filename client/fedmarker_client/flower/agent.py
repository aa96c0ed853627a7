"""The warm agent: one long-lived process that answers with the code that the site installed.

It stands in for Flower's SuperNode, which downloads the coordinator's app and starts a new process
for every message.
"""

import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NoReturn

import httpx

from fedmarker.flower.channel import LinkError
from fedmarker.flower.library import ClientApp, Context, Error, ErrorCode, Message, RecordDict
from fedmarker.flower.parcels import content_of, payload_of
from fedmarker.flower.timing import polls
from fedmarker_client.flower.fleet import Fleet, online
from fedmarker_client.flower.keys import NodeKey

IDLE_PAUSE_S = 1.0
RUN_ENDED = (HTTPStatus.FORBIDDEN, HTTPStatus.GONE)

log = logging.getLogger(__name__)


def client_app(handle: Callable[[bytes], bytes]) -> ClientApp:
    app = ClientApp()

    @app.query()
    def query(request: Message, context: Context) -> Message:
        return Message(content_of(handle(payload_of(request))), reply_to=request)

    return app


def serve(client: httpx.Client, key: NodeKey, app: ClientApp) -> NoReturn:
    """Answer requests, run after run. Raises `LinkError` when the SuperLink is lost or refuses."""
    with online(client, key) as fleet:
        answer(fleet, app)


def answer(fleet: Fleet, app: ClientApp) -> NoReturn:
    busy_s = 0.0
    while True:
        try:
            busy_s = _answer_next(fleet, app, busy_s)
        except LinkError as error:
            if error.status not in RUN_ENDED:
                raise
            log.info("A request was withdrawn: %s", error)


def _answer_next(fleet: Fleet, app: ClientApp, busy_s: float) -> float:
    """Return the seconds it took. After a long request, the other sites need a while too."""
    for _ in polls(longest_pause_s=IDLE_PAUSE_S, waited_s=busy_s):
        start = time.monotonic()
        if (request := fleet.receive()) is not None:
            fleet.send(_reply(app, request))
            break
    return time.monotonic() - start


def _reply(app: ClientApp, request: Message) -> Message:
    context = Context(request.metadata.run_id, request.metadata.dst_node_id, {}, RecordDict(), {})
    try:
        return app(request, context)
    except Exception:
        # The text may name a patient, so it stays in the site's log.
        log.exception("A request failed.")
        return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION), reply_to=request)
