"""Flower's node authentication, checked from the headers before any of a body is read."""

from base64 import b64decode
from collections.abc import Mapping
from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    PublicFormat,
    load_pem_public_key,
)

from fedmarker.flower.library import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    TIMESTAMP_HEADER,
)
from fedmarker_server.service.refusal import RefusedError

SIGNED_HEADERS = (FLEET_HTTP_PUBLIC_KEY_HEADER, FLEET_HTTP_SIGNATURE_HEADER, TIMESTAMP_HEADER)
LIFETIME_S = 300  # just within the SuperLink's own window


def signer(headers: Mapping[str, str]) -> str:
    """The public key, as PEM, whose holder has just signed these headers."""
    try:
        pem, signature, timestamp = (headers[name] for name in SIGNED_HEADERS)
        key = load_pem_public_key(b64decode(pem, validate=True))
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise RefusedError("bad_signature")
        key.verify(b64decode(signature), timestamp.encode(), ec.ECDSA(hashes.SHA256()))
        age = datetime.now(UTC) - datetime.fromisoformat(timestamp)
    except (KeyError, TypeError, ValueError, InvalidSignature, UnsupportedAlgorithm) as error:
        raise RefusedError("bad_signature") from error
    if not 0 <= age.total_seconds() <= LIFETIME_S:
        raise RefusedError("clock")
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
