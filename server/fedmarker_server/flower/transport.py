"""Rounds over Flower's Runtime API, which is what a ServerApp's Grid calls."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus

from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import LinkError
from fedmarker.flower.library import (
    SUPERLINK_NODE_ID,
    ErrorCode,
    Message,
    Metadata,
    make_message,
    message_from_proto,
    message_pb2,
    node_pb2,
    runtime_pb2,
)
from fedmarker.flower.parcels import (
    MESSAGE_TYPE,
    ObjectStore,
    Parcel,
    content_of,
    pack,
    payload_of,
    split,
)
from fedmarker.flower.timing import polls
from fedmarker_server.flower.run import Run

LONGEST_PAUSE_S = 0.2
MESSAGE_LIFETIME_S = 30 * 24 * 3600.0  # a site may work for as long as its heartbeats go on
OFFLINE = "is not connected. Start its agent, then run the study again."
FAILED = "could not answer. Its own log has the cause."
GARBLED = "sent a reply that does not fit the request. Check that it runs this fedmarker version."


class SiteError(FedmarkerError):
    def __init__(self, site: str, problem: str) -> None:
        super().__init__(f"Site {site} {problem}")
        self.site = site
        self.problem = problem


class FlowerTransport:
    """`nodes` gives each site's node id. Every wait calls `watch`, which may raise to end it."""

    def __init__(self, run: Run, nodes: Mapping[str, int], watch: Callable[[], None]) -> None:
        self._run = run
        self._nodes = nodes
        self._watch = watch
        self._store = ObjectStore(run.runtime, node_pb2.Node(node_id=SUPERLINK_NODE_ID), run.id)
        self._empty_mailboxes: dict[str, str] = {}
        self._round = 0

    def wait_for_sites(self, deadline_s: float) -> None:
        for waited in polls(longest_pause_s=0.05):
            self._watch()
            request = runtime_pb2.GetNodesRequest()
            answer = self._run.runtime.call("get-nodes", request, runtime_pb2.GetNodesResponse)
            online = {node.node_id for node in answer.nodes}
            missing = [site for site, node in self._nodes.items() if node not in online]
            if not missing:
                return
            if waited > deadline_s:
                raise SiteError(missing[0], OFFLINE)

    def exchange(self, requests: Mapping[str, bytes]) -> dict[str, bytes]:
        replies = dict(self.replies(requests))
        return {site: replies[site] for site in requests}

    def replies(self, requests: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
        """Each site's reply as it arrives, so that a caller can keep them if the round fails."""
        if not requests:
            return
        self._round += 1
        # A round that fails does not put its mailboxes back, so its late replies reach no other.
        mailboxes = {
            site: self._empty_mailboxes.pop(site, "") or secrets.token_hex(32) for site in requests
        }
        chunks = {payload: split(payload) for payload in set(requests.values())}
        parcels = {
            site: pack(
                self._message(site, payload, mailboxes[site]), chunks[payload], mailboxes[site]
            )
            for site, payload in requests.items()
        }
        try:
            self._push(parcels)
            yield from self._collect(parcels)
        except LinkError:
            self._watch()  # it may know the cause
            raise
        self._empty_mailboxes.update(mailboxes)

    def _message(self, site: str, payload: bytes, mailbox: str) -> Message:
        metadata = Metadata(
            run_id=self._run.id,
            message_id="",
            src_node_id=SUPERLINK_NODE_ID,
            dst_node_id=self._nodes[site],
            reply_to_message_id="",
            group_id=f"{mailbox}/{self._round}",
            created_at=time.time(),
            ttl=MESSAGE_LIFETIME_S,
            message_type=MESSAGE_TYPE,
        )
        return make_message(metadata, content_of(payload))

    def _push(self, parcels: Mapping[str, Parcel]) -> None:
        request = runtime_pb2.PushAppMessagesRequest(
            messages_list=[parcel.message for parcel in parcels.values()],
            message_object_trees=[parcel.tree for parcel in parcels.values()],
        )
        answer = self._run.runtime.call(
            "push-messages", request, runtime_pb2.PushAppMessagesResponse
        )
        for site, stored in zip(parcels, answer.message_ids, strict=True):
            if not stored:
                raise SiteError(site, OFFLINE)
        self._store.upload(list(parcels.values()), answer.session_id, answer.objects_to_push)

    def _collect(self, parcels: Mapping[str, Parcel]) -> Iterator[tuple[str, bytes]]:
        waiting = {parcel.tree.object_id: site for site, parcel in parcels.items()}
        for _ in polls(longest_pause_s=LONGEST_PAUSE_S):
            self._watch()
            request = runtime_pb2.PullAppMessagesRequest(message_ids=waiting)
            answer = self._run.runtime.call(
                "pull-messages", request, runtime_pb2.PullAppMessagesResponse
            )
            for reply, tree in zip(answer.messages_list, answer.message_object_trees, strict=True):
                site = waiting.pop(reply.metadata.reply_to_message_id)
                yield site, self._open(site, parcels[site], message_from_proto(reply), tree)
            if not waiting:
                return

    def _open(self, site: str, sent: Parcel, reply: Message, tree: message_pb2.ObjectTree) -> bytes:
        if reply.has_error():
            failed = reply.error.code == ErrorCode.CLIENT_APP_RAISED_EXCEPTION
            raise SiteError(site, FAILED if failed else OFFLINE)
        if reply.metadata.group_id != sent.message.metadata.group_id:
            raise SiteError(site, GARBLED)
        try:
            return self._store.download(tree, self._watch) if tree.children else payload_of(reply)
        except ValueError as error:
            raise SiteError(site, GARBLED) from error
        except LinkError as error:
            if error.status == HTTPStatus.GONE:
                raise SiteError(site, OFFLINE) from error
            raise
