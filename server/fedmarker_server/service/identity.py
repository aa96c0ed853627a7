"""The name and the certificate by which sites know the coordinator."""

import re
import ssl
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from fedmarker.enrolment import Address
from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker_server.flower.certificates import create_certificates
from fedmarker_server.service.home import CoordinatorHome, Settings


def initialise(home: CoordinatorHome, host: str, port: int, own: tuple[Path, Path] | None) -> None:
    """`own` is a certificate and its key. They stay where they are, so that renewals apply."""
    if home.settings_file.exists():
        raise FedmarkerError(
            f"{home.path.resolve()} is a coordinator's folder already, and its sites rely on its "
            "certificate. Choose another folder with --dir."
        )
    host = _host_name(host)
    if own:
        certificate, key, authority = own[0].absolute(), own[1].absolute(), None
    else:
        made = create_certificates(home.path / "tls", [host])
        certificate, key, authority = (
            path.relative_to(home.path) for path in (made.certificate, made.key, made.authority)
        )
    settings = Settings(host=host, port=port, certificate=certificate, key=key, authority=authority)
    _rehearse(server_context(home, settings), address(home, settings).trust(), host)
    write_atomically(home.settings_file, settings.dump())


def address(home: CoordinatorHome, settings: Settings) -> Address:
    # Parsed and written anew, since a certificate's file may hold its private key too.
    path = home.path / (settings.authority or settings.certificate)
    try:
        chain = x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError as error:
        raise FedmarkerError(f"{path} holds no certificate in PEM format.") from error
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return Address(
        url=f"https://{host}:{settings.port}",
        certificates=b"".join(link.public_bytes(Encoding.PEM) for link in chain).decode(),
        system_authorities=settings.authority is None,
    )


def server_context(home: CoordinatorHome, settings: Settings) -> ssl.SSLContext:
    certificate, key = home.path / settings.certificate, home.path / settings.key
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise FedmarkerError(
            f"The certificate {certificate} and the key {key} cannot be used ({error.strerror}). "
            "They must be readable PEM files that belong together, and the key has no passphrase."
        ) from error
    return context


def _rehearse(server: ssl.SSLContext, client: ssl.SSLContext, host: str) -> None:
    """Shake hands in memory, to learn now what every site would learn later."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    site = client.wrap_bio(down, up, server_hostname=host)
    gateway = server.wrap_bio(up, down, server_side=True)
    try:
        for end in (site, gateway, site):
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLCertVerificationError as error:
        raise FedmarkerError(
            f"Sites would refuse this certificate: {error.verify_message.rstrip('.')}. "
            f"Give a current one for {host}, followed by its chain."
        ) from error


def _host_name(written: str) -> str:
    with suppress(ValueError):
        return str(ip_address(written.strip("[]")))
    with suppress(UnicodeError):
        name = written.rstrip(".").encode("idna").decode().lower()
        if re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", name):
            return name
    raise FedmarkerError(
        f"--host takes a bare name or IP address, such as fl.example.org, not {written!r}. "
        "The port goes in --port."
    )
