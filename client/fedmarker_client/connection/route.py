"""How this site reaches its coordinator."""

from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import httpx
from pydantic import ValidationError

from fedmarker.enrolment import Address, Record
from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker.flower.channel import connect
from fedmarker_client.home import SiteHome


class Route(Record):
    site: str
    coordinator: Address
    key_file: str
    """Its name in the site's folder of keys."""
    proxy: str | None
    """Where this is None, HTTPS_PROXY and NO_PROXY decide."""

    @classmethod
    def read(cls, home: SiteHome) -> "Route":
        path = route_file(home)
        if not path.exists():
            raise FedmarkerError(
                f"No site has joined a coordinator in {home.path.resolve()}. Run "
                "`fedmarker site join INVITATION`, or name the site's folder with --dir."
            )
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise FedmarkerError(f"{path} is damaged. Delete it, then join again.") from error

    def write(self, home: SiteHome) -> None:
        write_atomically(route_file(home), self.dump(), private=True)  # a proxy's password

    def proxy_url(self) -> httpx.URL | None:
        written = self.proxy
        if written is None and not proxy_bypass(self.coordinator.url.removeprefix("https://")):
            written = getproxies().get("https")
        if not written:
            return None
        try:
            url = httpx.URL(written if "://" in written else f"http://{written}")
            if url.scheme in ("http", "https") and url.host:
                return url
        except httpx.InvalidURL:
            pass
        raise FedmarkerError(
            "The proxy in --proxy or HTTPS_PROXY must look like http://proxy.example.org:3128 or "
            "http://USER:PASSWORD@proxy.example.org:3128, with signs in a password percent-encoded."
        )

    def connect(self) -> httpx.Client:
        proxy = self.proxy_url()
        return connect(self.coordinator.url, self.coordinator.trust(), proxy)


def route_file(home: SiteHome) -> Path:
    return home.keys / "connection.json"
