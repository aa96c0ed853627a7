"""The part of Flower's Fleet API that a site uses. It has no call that fetches an app."""

import secrets
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from http import HTTPStatus

import httpx

from fedmarker.enrolment import AGENT_HEADER
from fedmarker.flower.channel import Channel, LinkError
from fedmarker.flower.library import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    TIMESTAMP_HEADER,
    Message,
    fleet_pb2,
    heartbeat_pb2,
    message_from_proto,
    node_pb2,
)
from fedmarker.flower.parcels import ObjectStore, content_of, pack, payload_of, split
from fedmarker.flower.timing import heartbeats
from fedmarker_client.flower.keys import NodeKey

HEARTBEAT_PROMISE_S = 30  # the SuperLink gives a silent site up after twice this
# The SuperLink accepts a signature for five minutes, and none from the future. Dating it back by
# half of that allows for a clock that is wrong either way.
CLOCK_TOLERANCE = timedelta(seconds=150)
AGENT = secrets.token_hex(16)


@dataclass(frozen=True)
class Fleet:
    channel: Channel
    node: node_pb2.Node

    def receive(self) -> Message | None:
        """The next request, if one waits. The SuperLink hands each out once."""
        request = fleet_pb2.PullMessagesRequest(node=self.node)
        answer = self.channel.call("pull-messages", request, fleet_pb2.PullMessagesResponse)
        if not answer.messages_list:
            return None
        try:
            (proto,), (tree,) = answer.messages_list, answer.message_object_trees
            message = message_from_proto(proto)
            if tree.children:
                message.content = content_of(self._store(message).download(tree, lambda: None))
        except (TypeError, ValueError) as error:
            raise LinkError(f"A request is garbled: {error}", HTTPStatus.BAD_GATEWAY) from error
        return message

    def send(self, reply: Message) -> None:
        mailbox, _, _ = reply.metadata.group_id.partition("/")
        chunks = split(payload_of(reply)) if reply.has_content() else []
        parcel = pack(reply, chunks, sha256(mailbox.encode()).hexdigest())
        request = fleet_pb2.PushMessagesRequest(
            node=self.node, messages_list=[parcel.message], message_object_trees=[parcel.tree]
        )
        answer = self.channel.call("push-messages", request, fleet_pb2.PushMessagesResponse)
        self._store(reply).upload([parcel], answer.session_id, answer.objects_to_push)

    def beat(self) -> None:
        request = heartbeat_pb2.SendNodeHeartbeatRequest(
            node=self.node, heartbeat_interval=HEARTBEAT_PROMISE_S
        )
        self.channel.call("send-node-heartbeat", request, heartbeat_pb2.SendNodeHeartbeatResponse)

    def _store(self, message: Message) -> ObjectStore:
        return ObjectStore(self.channel, self.node, message.metadata.run_id)


@contextmanager
def online(client: httpx.Client, key: NodeKey) -> Iterator[Fleet]:
    """Keep the site online at the SuperLink while the block runs."""
    channel = Channel(client, "fleet", lambda: credentials(key))
    fleet = Fleet(channel, _activate(channel, key))
    try:
        with heartbeats(fleet.beat):
            yield fleet
    finally:
        with suppress(LinkError):
            request = fleet_pb2.DeactivateNodeRequest(node_id=fleet.node.node_id)
            channel.call("deactivate-node", request, fleet_pb2.DeactivateNodeResponse)


def _activate(channel: Channel, key: NodeKey) -> node_pb2.Node:
    request = fleet_pb2.ActivateNodeRequest(
        public_key=key.public, heartbeat_interval=HEARTBEAT_PROMISE_S
    )
    try:
        answer = channel.call("activate-node", request, fleet_pb2.ActivateNodeResponse)
    except LinkError as error:
        if error.status != HTTPStatus.PRECONDITION_FAILED:
            raise
        raise LinkError(
            "The coordinator refused this site's key: it is not registered, or it is in use. "
            f"Have it registered, or stop its other agent and wait {2 * HEARTBEAT_PROMISE_S} s.",
            error.status,
        ) from error
    return node_pb2.Node(node_id=answer.node_id)


def credentials(key: NodeKey) -> dict[str, str]:
    now = (datetime.now(UTC) - CLOCK_TOLERANCE).isoformat()
    return {
        AGENT_HEADER: AGENT,
        FLEET_HTTP_PUBLIC_KEY_HEADER: b64encode(key.public).decode(),
        TIMESTAMP_HEADER: now,
        FLEET_HTTP_SIGNATURE_HEADER: b64encode(key.sign(now.encode())).decode(),
    }
