"""The gateway's side of one SuperLink, with the sites that are connected to it."""

import time
from collections.abc import Mapping
from http import HTTPStatus

import aiohttp

from fedmarker.flower.library import PROTOBUF_MEDIA_TYPE, control_pb2, fleet_pb2
from fedmarker.flower.timing import HEARTBEAT_S
from fedmarker_server.service.live import Presence
from fedmarker_server.service.refusal import RefusedError
from fedmarker_server.service.session import Session, parse_call
from fedmarker_server.service.signatures import SIGNED_HEADERS

SILENCE_S = 4 * HEARTBEAT_S


class Upstream:
    def __init__(self, url: str, client: aiohttp.ClientSession) -> None:
        self.url = url
        self._client = client
        self._nodes: dict[str, int] = {}
        self._sessions: dict[str, Session] = {}

    def presence(self, key: str) -> Presence | None:
        session = self._sessions.get(key)
        if session is None:
            return None
        online = time.monotonic() - session.seen < SILENCE_S
        return Presence(node=session.node, session=session.id, online=online)

    async def relay(
        self, key: str, agent: str, method: str, body: bytes, headers: Mapping[str, str]
    ) -> tuple[int, bytes]:
        """Pass on a Fleet call by the enrolled `key`. Returns the status and the answer."""
        call = parse_call(method, body)
        signed = {name: headers[name] for name in SIGNED_HEADERS}
        if method == "activate-node":
            if call.public_key != key.encode():
                raise RefusedError("not_yours")
            return await self._activate(key, agent, body, signed)
        session = self._sessions.get(key)
        if session is None:
            raise RefusedError("reconnect")
        if session.agent != agent:
            raise RefusedError("replaced")
        session.check(method, call)
        session.seen = time.monotonic()
        if method == "deactivate-node":
            del self._sessions[key]
        status, answer = await self._post(f"fleet/{method}", body, signed)
        if method == "pull-messages" and status == HTTPStatus.OK:
            session.pulled(answer)
        return status, answer

    async def _activate(
        self, key: str, agent: str, body: bytes, signed: Mapping[str, str]
    ) -> tuple[int, bytes]:
        if key in self._nodes:
            # A killed agent never signed off, and its successor must not wait for its heartbeat.
            leave = fleet_pb2.DeactivateNodeRequest(node_id=self._nodes[key])
            await self._post("fleet/deactivate-node", leave.SerializeToString(), signed)
        else:
            await self._register(key)
        status, answer = await self._post("fleet/activate-node", body, signed)
        if status == HTTPStatus.PRECONDITION_FAILED:  # a late heartbeat came in between
            raise RefusedError("reconnect")
        if status == HTTPStatus.OK:
            node = self._nodes[key] = fleet_pb2.ActivateNodeResponse.FromString(answer).node_id
            self._sessions[key] = Session(agent, node)
        return status, answer

    async def _register(self, key: str) -> None:
        request = control_pb2.RegisterNodeRequest(public_key=key.encode())
        status, answer = await self._post("control/register-node", request.SerializeToString(), {})
        if status == HTTPStatus.OK:
            self._nodes[key] = control_pb2.RegisterNodeResponse.FromString(answer).node_id

    async def _post(self, path: str, body: bytes, signed: Mapping[str, str]) -> tuple[int, bytes]:
        headers = {"content-type": PROTOBUF_MEDIA_TYPE, **signed}
        try:
            async with self._client.post(
                f"{self.url}/v1/{path}", data=body, headers=headers
            ) as answer:
                return answer.status, await answer.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RefusedError("starting") from error
