"""Calls to one of the SuperLink's APIs: protobuf over a kept-alive HTTP connection."""

import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Literal, Protocol, TypeVar

import httpx

from fedmarker.errors import FedmarkerError
from fedmarker.federation.wire import MAX_MESSAGE_BYTES
from fedmarker.flower.library import PROTOBUF_MEDIA_TYPE, DecodeError

TIMEOUT = httpx.Timeout(120, connect=15)
KEEP_ALIVE_S = 3  # the SuperLink drops idle connections after 5 s; a call must not race with that


class Protobuf(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802
    def ParseFromString(self, serialized: bytes, /) -> int: ...  # noqa: N802


Response = TypeVar("Response", bound=Protobuf)


class LinkError(FedmarkerError):
    """A call failed. `status` is the HTTP status of a refusal, and None if nothing answered."""

    def __init__(
        self, message: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


def connect(
    url: str, trust: Path | ssl.SSLContext | None = None, proxy: httpx.URL | None = None
) -> httpx.Client:
    """Trusts `trust` alone, which only plain HTTP can do without. Ignores the environment."""
    if isinstance(trust, Path):
        trust = ssl.create_default_context(cafile=trust)
    return httpx.Client(
        base_url=url,
        verify=trust or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        proxy=proxy,
        trust_env=False,
        timeout=TIMEOUT,
        limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_S),
        headers={"accept-encoding": "identity"},
    )


def post(client: httpx.Client, path: str, body: bytes, headers: Mapping[str, str]) -> bytes:
    try:
        with client.stream("POST", path, content=body, headers=headers) as answer:
            parts, size = [], 0
            for part in answer.iter_raw():
                parts.append(part)
                if (size := size + len(part)) > MAX_MESSAGE_BYTES:
                    raise LinkError(f"The answer to {path} is too large.", HTTPStatus.BAD_GATEWAY)
    except httpx.TransportError as error:
        raise LinkError(
            f"Flower's SuperLink at {client.base_url} does not answer ({error}). "
            "Check that it is running, then start again."
        ) from error
    # httpx's response is in a reference cycle, which would keep both bodies until a collection.
    answer.stream = httpx.ByteStream(b"")
    content = b"".join(parts)
    if not answer.is_success:
        raise LinkError(
            f"The coordinator refused {path} (HTTP {answer.status_code}: "
            f"{content[:200].decode(errors='replace')!r}).",
            answer.status_code,
            answer.headers,
        )
    return content


@dataclass(frozen=True)
class Channel:
    """Threads may share one. No call is repeated, since pulls and pushes are not idempotent."""

    client: httpx.Client
    api: Literal["control", "fleet", "runtime"]
    credentials: Callable[[], Mapping[str, str]] = dict

    def call(self, method: str, request: Protobuf, response_type: type[Response]) -> Response:
        headers = {"content-type": PROTOBUF_MEDIA_TYPE, **self.credentials()}
        path, response = f"/v1/{self.api}/{method}", response_type()
        try:
            response.ParseFromString(post(self.client, path, request.SerializeToString(), headers))
        except DecodeError as error:
            raise LinkError(f"The answer to {path} is garbled.", HTTPStatus.BAD_GATEWAY) from error
        return response
