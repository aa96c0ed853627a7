"""The key by which the SuperLink knows a site."""

from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically


class NodeKey:
    """Stored in OpenSSH's format, as for a stock SuperNode. Only `public` leaves the site."""

    def __init__(self, path: Path) -> None:
        try:
            private = serialization.load_ssh_private_key(path.read_bytes(), password=None)
        except (TypeError, ValueError):
            private = None
        if not isinstance(private, ec.EllipticCurvePrivateKey):
            raise FedmarkerError(f"{path} is not a site's key. Restore it, or enrol the site anew.")
        self._private = private
        self.public = private.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )

    @classmethod
    def create(cls, path: Path) -> "NodeKey":
        # The SuperLink verifies a signature on every poll, and P-256 is its quickest curve.
        content = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        write_atomically(path, content, private=True)
        return cls(path)

    def sign(self, content: bytes) -> bytes:
        return self._private.sign(content, ec.ECDSA(hashes.SHA256()))
