"""The only module that imports Flower.

All but `flwr.app` and `flwr.clientapp` are private to it, so its version is pinned exactly and
tests/flower/test_contract.py holds what is assumed of them.
"""

from flwr.app import ConfigRecord, Context, Error, Message, Metadata, RecordDict
from flwr.app.message.message import make_message
from flwr.clientapp import ClientApp
from flwr.common.constant import (
    SUPERLINK_NODE_ID,
    TIMESTAMP_HEADER,
    ErrorCode,
)
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import (
    control_pb2,
    fab_pb2,
    fleet_pb2,
    heartbeat_pb2,
    message_pb2,
    node_pb2,
    runtime_pb2,
)
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    TASK_TOKEN_HEADER,
    TaskType,
)
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

__all__ = [
    "FLEET_HTTP_PUBLIC_KEY_HEADER",
    "FLEET_HTTP_SIGNATURE_HEADER",
    "PROTOBUF_MEDIA_TYPE",
    "SUPERLINK_NODE_ID",
    "TASK_TOKEN_HEADER",
    "TIMESTAMP_HEADER",
    "ClientApp",
    "ConfigRecord",
    "Context",
    "DecodeError",
    "Error",
    "ErrorCode",
    "Message",
    "Metadata",
    "RecordDict",
    "TaskType",
    "control_pb2",
    "fab_pb2",
    "fleet_pb2",
    "heartbeat_pb2",
    "make_message",
    "message_from_proto",
    "message_pb2",
    "message_to_proto",
    "node_pb2",
    "runtime_pb2",
]
