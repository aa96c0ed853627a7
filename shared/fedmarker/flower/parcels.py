"""How a payload crosses the SuperLink, in either direction.

Stock Flower sends every part of a message as an object of its own, one HTTP request each. Here a
small payload rides inside the message, so that it costs one request to send and one to receive.
The SuperLink still keeps an entry for each message id until further requests clear it, so small
messages reuse one id, their *mailbox*, and its memory does not grow with the rounds.

A large payload goes as chunks named by their hash. The receiver fetches the first while the last
are still on their way, and a payload for many sites is uploaded and held once.
"""

import io
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from http import HTTPStatus

from fedmarker.errors import FedmarkerError
from fedmarker.federation.wire import MAX_MESSAGE_BYTES
from fedmarker.flower.channel import Channel, LinkError
from fedmarker.flower.library import (
    ConfigRecord,
    Message,
    RecordDict,
    make_message,
    message_pb2,
    message_to_proto,
    node_pb2,
)
from fedmarker.flower.timing import polls

INLINE_BYTES = 1 << 20
CHUNK_BYTES = 8 << 20
MAX_CHUNKS = MAX_MESSAGE_BYTES // CHUNK_BYTES
CHUNK_WAIT_S = 0.3  # a chunk takes a while: early polls would only slow its upload
MESSAGE_TYPE = "query"

# Flower's form of an ArrayChunk is this line and the bytes. Its own class copies them many times.
CHUNK_HEAD = b"ArrayChunk  %d\0"

Chunks = Sequence[tuple[str, memoryview]]


def content_of(payload: bytes) -> RecordDict:
    return RecordDict({"fedmarker": ConfigRecord({"payload": payload})})


def payload_of(message: Message) -> bytes:
    """Raises ValueError for a message that `content_of` did not fill."""
    # Not through `config_records`: that view is a reference cycle, which keeps the payload alive.
    record = message.content.get("fedmarker")
    payload = record.get("payload") if isinstance(record, ConfigRecord) else None
    if not isinstance(payload, bytes):
        raise ValueError("The message holds no payload.")
    return payload


def split(payload: bytes) -> Chunks:
    """The chunks of a large payload with their ids, and none for a small one."""
    if len(payload) <= INLINE_BYTES:
        return []
    if len(payload) > MAX_MESSAGE_BYTES:
        raise FedmarkerError(
            f"A message of {len(payload) >> 20} MiB is over the limit of "
            f"{MAX_MESSAGE_BYTES >> 20} MiB. Use fewer features, folds or models."
        )
    view = memoryview(payload)
    chunks = [view[at : at + CHUNK_BYTES] for at in range(0, len(view), CHUNK_BYTES)]
    return [(_name(chunk), chunk) for chunk in chunks]


def _name(chunk: memoryview) -> str:
    digest = sha256(CHUNK_HEAD % len(chunk))
    digest.update(chunk)
    return digest.hexdigest()


@dataclass(frozen=True)
class Parcel:
    """A message as it is pushed, and the objects to upload after it."""

    message: message_pb2.Message
    tree: message_pb2.ObjectTree
    objects: Chunks


def pack(message: Message, chunks: Chunks, mailbox: str) -> Parcel:
    """`chunks` is what `split` made of the message's payload."""
    tree = message_pb2.ObjectTree(object_id=mailbox)
    if chunks:
        root = memoryview(secrets.token_bytes(32))
        tree.object_id = _name(root)
        tree.children.extend(message_pb2.ObjectTree(object_id=name) for name, _ in chunks)
        chunks = [(tree.object_id, root), *chunks]
        message = make_message(message.metadata, RecordDict())
    proto = message_to_proto(message)
    proto.metadata.message_id = tree.object_id
    return Parcel(proto, tree, chunks)


@dataclass(frozen=True)
class ObjectStore:
    """One run's chunks on the SuperLink, as one node sees them."""

    channel: Channel
    node: node_pb2.Node
    run_id: int

    def upload(self, parcels: Sequence[Parcel], session_id: str, wanted: Iterable[str]) -> None:
        # Roots go first: a receiver frees its message as soon as it has the chunks.
        roots = [entry for parcel in parcels for entry in parcel.objects[:1]]
        chunks = [entry for parcel in parcels for entry in parcel.objects[1:]]
        missing = set(wanted)
        for name, chunk in dict(roots + chunks).items():
            if name in missing:
                request = message_pb2.PushObjectRequest(
                    node=self.node,
                    run_id=self.run_id,
                    session_id=session_id,
                    object_id=name,
                    object_content=CHUNK_HEAD % len(chunk) + chunk,
                )
                self.channel.call("push-object", request, message_pb2.PushObjectResponse)

    def download(self, tree: message_pb2.ObjectTree, watch: Callable[[], None]) -> bytes:
        """Join a large payload and free it. Raises ValueError for one that `split` did not make.

        `watch` may raise to end the wait for a chunk.
        """
        if len(tree.children) > MAX_CHUNKS:
            raise ValueError("The message is too large.")
        payload = io.BytesIO()
        for child in tree.children:
            if payload.write(self._chunk(child.object_id, watch)) > CHUNK_BYTES:
                raise ValueError("A chunk is too large.")
        self.channel.call(
            "confirm-message-received",
            message_pb2.ConfirmMessageReceivedRequest(
                node=self.node, run_id=self.run_id, message_object_id=tree.object_id
            ),
            message_pb2.ConfirmMessageReceivedResponse,
        )
        return payload.getvalue()

    def _chunk(self, name: str, watch: Callable[[], None]) -> memoryview:
        request = message_pb2.PullObjectRequest(node=self.node, run_id=self.run_id, object_id=name)
        for _ in polls(longest_pause_s=0.2, waited_s=CHUNK_WAIT_S):
            answer = self.channel.call("pull-object", request, message_pb2.PullObjectResponse)
            if answer.object_available:
                content = answer.object_content
                return memoryview(content)[content.index(0) + 1 :]
            if not answer.object_found:
                break
            watch()
        raise LinkError("The sender gave up in the middle of a message.", HTTPStatus.GONE)
