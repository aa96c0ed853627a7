"""One agent's stay at the gateway, and the Fleet calls that it may make.

The SuperLink lets any node write as another, and fetch, add or free any object. Here a site gets
one reply for the request that it pulled, and touches only the objects of those two.
"""

import re
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from fedmarker.flower.library import (
    SUPERLINK_NODE_ID,
    DecodeError,
    fleet_pb2,
    heartbeat_pb2,
    message_from_proto,
    message_pb2,
)
from fedmarker.flower.parcels import CHUNK_BYTES, INLINE_BYTES, MAX_CHUNKS
from fedmarker_server.service.refusal import RefusedError

SMALL_BYTES = 1 << 12
TREE_BYTES = 128 * MAX_CHUNKS
CALLS: dict[str, tuple[type[Any], int]] = {
    "activate-node": (fleet_pb2.ActivateNodeRequest, SMALL_BYTES),
    "deactivate-node": (fleet_pb2.DeactivateNodeRequest, SMALL_BYTES),
    "send-node-heartbeat": (heartbeat_pb2.SendNodeHeartbeatRequest, SMALL_BYTES),
    "pull-messages": (fleet_pb2.PullMessagesRequest, SMALL_BYTES),
    "push-messages": (fleet_pb2.PushMessagesRequest, INLINE_BYTES + TREE_BYTES + SMALL_BYTES),
    "pull-object": (message_pb2.PullObjectRequest, SMALL_BYTES),
    "push-object": (message_pb2.PushObjectRequest, CHUNK_BYTES + SMALL_BYTES),
    "confirm-message-received": (message_pb2.ConfirmMessageReceivedRequest, SMALL_BYTES),
}
"""All that the gateway passes on: each call's request, and the most bytes that it may have."""


def parse_call(method: str, body: bytes) -> Any:
    try:
        return CALLS[method][0].FromString(body)
    except DecodeError as error:
        raise RefusedError("malformed") from error


@dataclass
class Session:
    agent: str
    node: int
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    seen: float = field(default_factory=time.monotonic)
    request: str | None = None
    readable: frozenset[str] = frozenset()
    writable: frozenset[str] = frozenset()

    def check(self, method: str, call: Any) -> None:
        _own((call.node_id if method == "deactivate-node" else call.node.node_id) == self.node)
        if method == "push-messages":
            self._check_reply(call)
        elif method == "push-object":
            _own(call.object_id in self.writable)
        elif method == "pull-object":
            _own(call.object_id in self.readable)
        elif method == "confirm-message-received":
            _own(call.message_object_id == self.request)

    def pulled(self, answer: bytes) -> None:
        for tree in fleet_pb2.PullMessagesResponse.FromString(answer).message_object_trees:
            self.request, self.readable = tree.object_id, _names(tree)

    def _check_reply(self, call: fleet_pb2.PushMessagesRequest) -> None:
        try:
            (message,), (tree,) = call.messages_list, call.message_object_trees
            message_from_proto(message)  # or it would be the SuperLink that trips over it
        except (TypeError, ValueError) as error:
            raise RefusedError("malformed") from error
        about, names = message.metadata, _names(tree)
        _own(about.src_node_id == self.node and about.dst_node_id == SUPERLINK_NODE_ID)
        _own(about.reply_to_message_id == self.request)
        if len(tree.children) > MAX_CHUNKS:
            raise RefusedError("oversized")
        if (
            about.message_id != tree.object_id
            or any(child.children or child.object_id == tree.object_id for child in tree.children)
            or not all(re.fullmatch("[0-9a-f]{64}", name) for name in names)
        ):
            raise RefusedError("malformed")
        self.request, self.writable = None, names


def _names(tree: message_pb2.ObjectTree) -> frozenset[str]:
    return frozenset([tree.object_id, *(child.object_id for child in tree.children)])


def _own(allowed: bool) -> None:
    if not allowed:
        raise RefusedError("not_yours")
