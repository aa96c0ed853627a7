"""What a site and the coordinator's gateway agree on, beside Flower's own protocol."""

import json
import ssl
from hashlib import sha256
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from fedmarker.errors import FedmarkerError

ENROL_PATH = "/v1/enrol"
AGENT_HEADER = "fedmarker-agent"  # tells two processes with one key apart
REFUSAL_HEADER = "fedmarker-refusal"
MAX_INVITATION_BYTES = 1 << 20

Refusal = Literal[
    "not_served",
    "bad_signature",
    "clock",
    "unenrolled",
    "revoked",
    "invitation_unknown",
    "invitation_used",
    "invitation_expired",
    "key_in_use",
    "oversized",
    "malformed",
    "not_yours",
    "replaced",
    "reconnect",
    "starting",
]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def dump(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class Address(Record):
    """Where the coordinator is, and how a site recognises it."""

    url: str = Field(pattern=r"^https://(\[[0-9a-f:.]+\]|[a-z0-9_.-]+):\d{1,5}$")
    certificates: str
    """PEM. Each is trusted, whether or not it is a root."""
    system_authorities: bool
    """Also trust the machine's authorities, so that a certificate can be renewed."""

    @field_validator("certificates")
    @classmethod
    def _readable(cls, text: str) -> str:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
        except (ssl.SSLError, TypeError) as error:
            raise ValueError("not certificates in PEM format") from error
        return text

    def trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.certificates)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self.system_authorities:
            context.load_default_certs()
        return context


class Enrolment(Record):
    """The body of a call to `ENROL_PATH`. Its headers carry the site's key, as for a Fleet call."""

    site: str
    token: str

    @property
    def token_hash(self) -> str:
        return sha256(self.token.encode()).hexdigest()


class Invitation(Record):
    coordinator: Address
    enrolment: Enrolment

    @classmethod
    def read(cls, path: Path) -> "Invitation":
        with path.open("rb") as file:
            content = file.read(MAX_INVITATION_BYTES)
        try:
            return cls.model_validate(json.loads(content))
        except (ValueError, RecursionError) as error:
            raise FedmarkerError(
                f"{path} is not an invitation, or it was damaged on its way. Ask the coordinator "
                "for the file that `fedmarker coordinator invite` wrote."
            ) from error
