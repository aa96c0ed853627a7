"""The public port: enrolment, and the Fleet calls of enrolled sites. Nothing else is served."""

import asyncio
from dataclasses import dataclass

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import ValidationError

from fedmarker.daemon import announce
from fedmarker.enrolment import AGENT_HEADER, ENROL_PATH, REFUSAL_HEADER, Enrolment
from fedmarker.flower.library import PROTOBUF_MEDIA_TYPE
from fedmarker_server.service.metrics import Metrics
from fedmarker_server.service.refusal import RefusedError
from fedmarker_server.service.roster import Roster
from fedmarker_server.service.session import CALLS, SMALL_BYTES
from fedmarker_server.service.signatures import signer
from fedmarker_server.service.upstream import Upstream

FLEET_PATHS = {f"/v1/fleet/{method}": method for method in CALLS}
ENROLMENT_WAIT_S = 10
BODY_WAIT_S = 150  # Flower's signature has expired by then
ROUTINE = ("reconnect", "starting")


@dataclass
class Gateway:
    roster: Roster
    metrics: Metrics
    upstream: Upstream | None = None

    async def handle(self, request: web.BaseRequest) -> web.Response:
        try:
            if request.method == "POST" and request.raw_path in FLEET_PATHS:
                return await self._relay(request, FLEET_PATHS[request.raw_path])
            if request.method == "POST" and request.raw_path == ENROL_PATH:
                return await self._enrol(request)
            raise RefusedError("not_served")
        except RefusedError as refusal:
            if refusal.code not in ROUTINE:
                self.metrics.refusals.labels(refusal.code).inc()
            headers = {REFUSAL_HEADER: refusal.code}
            response = web.Response(status=refusal.status, text=refusal.code, headers=headers)
            response.force_close()
            return response

    async def _enrol(self, request: web.BaseRequest) -> web.Response:
        key = signer(request.headers)
        body = await _body(request, SMALL_BYTES, ENROLMENT_WAIT_S)
        try:
            enrolment = Enrolment.model_validate_json(body)
        except ValidationError as error:
            raise RefusedError("malformed") from error
        self.roster.enrol(enrolment, key)
        announce(f"Site {enrolment.site} has enrolled.")
        return web.Response()

    async def _relay(self, request: web.BaseRequest, method: str) -> web.Response:
        key = signer(request.headers)
        self.roster.check(key)
        body = await _body(request, CALLS[method][1], BODY_WAIT_S)
        if self.upstream is None:
            raise RefusedError("starting")
        agent = request.headers.get(AGENT_HEADER, "")
        status, answer = await self.upstream.relay(key, agent, method, body, request.headers)
        self.metrics.received.inc(len(body))
        self.metrics.sent.inc(len(answer))
        return web.Response(status=status, body=answer, content_type=PROTOBUF_MEDIA_TYPE)


async def _body(request: web.BaseRequest, limit: int, wait_s: float) -> bytes:
    """The length must be declared, so that too large a body is refused unread."""
    size = request.content_length
    if size is None:
        raise RefusedError("malformed")
    if size > limit:
        raise RefusedError("oversized")
    try:
        async with asyncio.timeout(wait_s):
            return await request.content.read()
    except (OSError, HttpProcessingError, web.RequestPayloadError) as error:
        raise RefusedError("reconnect") from error
