"""Calls to one of the SuperLink's APIs: protobuf over a kept-alive HTTPS connection."""

import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypeVar

import httpx

from fedmarker.errors import FedmarkerError
from fedmarker.flower.library import PROTOBUF_MEDIA_TYPE

TIMEOUT_S = 120
KEEP_ALIVE_S = 3  # the SuperLink drops idle connections after 5 s; a call must not race with that


class Protobuf(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802
    def ParseFromString(self, serialized: bytes, /) -> int: ...  # noqa: N802


Response = TypeVar("Response", bound=Protobuf)


class LinkError(FedmarkerError):
    """A call failed. `status` is the HTTP status of a refusal, and None if nothing answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def connect(url: str, authority: Path) -> httpx.Client:
    """A direct connection that trusts `authority` alone and ignores the environment's proxies."""
    return httpx.Client(
        base_url=url,
        verify=ssl.create_default_context(cafile=authority),
        trust_env=False,
        timeout=TIMEOUT_S,
        limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_S),
    )


@dataclass(frozen=True)
class Channel:
    """Threads may share one. No call is repeated, since pulls and pushes are not idempotent."""

    client: httpx.Client
    api: Literal["control", "fleet", "runtime"]
    credentials: Callable[[], Mapping[str, str]] = dict

    def call(self, method: str, request: Protobuf, response_type: type[Response]) -> Response:
        try:
            answer = self.client.post(
                f"/v1/{self.api}/{method}",
                content=request.SerializeToString(),
                headers={"content-type": PROTOBUF_MEDIA_TYPE, **self.credentials()},
            )
        except httpx.TransportError as error:
            raise LinkError(
                f"Flower's SuperLink at {self.client.base_url} does not answer ({error}). "
                "Check that it is running, then start again."
            ) from error
        if not answer.is_success:
            raise LinkError(
                f"Flower's SuperLink refused {method} (HTTP {answer.status_code}: "
                f"{answer.text[:200]!r}). Its log has the cause.",
                answer.status_code,
            )
        response = response_type()
        response.ParseFromString(answer.content)
        # httpx's response is in a reference cycle, which would keep both bodies until a collection.
        answer.stream = httpx.ByteStream(b"")
        return response
