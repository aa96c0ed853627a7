"""Who is invited, enrolled or revoked. The commands and the gateway share it through one file."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hmac import compare_digest
from pathlib import Path
from typing import Literal

from filelock import FileLock

from fedmarker.enrolment import Enrolment, Record
from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker.options import unknown
from fedmarker_server.service.home import CoordinatorHome, parse
from fedmarker_server.service.refusal import RefusedError

INVITATION_LIFETIME = timedelta(days=14)


class Member(Record):
    state: Literal["invited", "enrolled", "revoked"]
    token_hash: str
    expires: datetime
    key: str | None = None
    """The site's public key, as PEM."""

    @property
    def expired(self) -> bool:
        return self.state == "invited" and self.expires < datetime.now(UTC)


class Members(Record):
    sites: dict[str, Member]


class Roster:
    def __init__(self, home: CoordinatorHome) -> None:
        self._file = home.roster_file
        self._lock = FileLock(home.live / "sites.lock")

    def members(self) -> dict[str, Member]:
        """Read anew at each call, so that a revocation holds at once."""
        if not self._file.exists():
            return {}
        return dict(_parse(self._file.read_bytes(), self._file).sites)

    @contextmanager
    def invite(self, site: str) -> Iterator[Enrolment]:
        """The invitation replaces the site's earlier one, unless the block fails to deliver it."""
        enrolment = Enrolment(site=site, token=secrets.token_urlsafe(32))
        with self._changing() as members:
            for name, member in members.items():
                if name.casefold() == site.casefold() and member.state == "enrolled":
                    raise FedmarkerError(
                        f"Site {name} is enrolled already. To replace its key, run "
                        "`fedmarker coordinator revoke` for it first."
                    )
            yield enrolment
            until = datetime.now(UTC) + INVITATION_LIFETIME
            members[site] = Member(state="invited", token_hash=enrolment.token_hash, expires=until)

    def enrol(self, enrolment: Enrolment, key: str) -> None:
        """The same key may repeat its enrolment, since the first answer may have been lost."""
        with self._changing() as members:
            member = members.get(enrolment.site)
            if member is None or not compare_digest(member.token_hash, enrolment.token_hash):
                raise RefusedError("invitation_unknown")
            if member.state == "revoked":
                raise RefusedError("revoked")
            if member.key not in (None, key):
                raise RefusedError("invitation_used")
            if member.expired:
                raise RefusedError("invitation_expired")
            if any(other.key == key for other in members.values() if other is not member):
                raise RefusedError("key_in_use")
            members[enrolment.site] = member.model_copy(update={"state": "enrolled", "key": key})

    def revoke(self, site: str) -> None:
        with self._changing() as members:
            if not members:
                raise FedmarkerError("No site has been invited yet.")
            if site not in members:
                raise FedmarkerError(f"Cannot revoke the {unknown('site', site, members)}")
            members[site] = members[site].model_copy(update={"state": "revoked"})

    def check(self, key: str) -> None:
        states = [member.state for member in self.members().values() if member.key == key]
        if states != ["enrolled"]:
            raise RefusedError("revoked" if states else "unenrolled")

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Member]]:
        with self._lock:
            members = self.members()
            yield members
            write_atomically(self._file, Members(sites=members).dump(), private=True)


@lru_cache(maxsize=1)
def _parse(content: bytes, source: Path) -> Members:
    return parse(content, Members, source)
