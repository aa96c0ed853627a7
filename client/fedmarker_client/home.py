"""A site's folder: its settings, and all that the node stores."""

import os
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import yaml
from filelock import FileLock
from pydantic import Field

from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker.options import read_options
from fedmarker.tables.source import TableMapping, TableSource
from fedmarker_client.policy import Policy


def write_durably(path: Path, content: bytes) -> None:
    """For a record of what was spent, which not even a power cut may take back."""
    write_atomically(path, content, private=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class SiteSettings(TableMapping):
    """`site.yaml`. Relative paths start at the site's folder."""

    name: str = ""
    """Given by the invitation."""
    table: Path
    table_site: str | None = None
    """In a table of several sites, the value of `site` that marks this one's rows."""
    cache: Path = Path("cache")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where networks run. `auto` takes the first GPU, if there is one."""
    policy: Policy = Policy()

    def source(self, folder: Path) -> TableSource:
        return TableSource(
            path=folder / self.table, site=self.table_site, columns=self.columns, labels=self.labels
        )


@dataclass(frozen=True)
class SiteHome:
    path: Path

    @property
    def settings_file(self) -> Path:
        return self.path / "site.yaml"

    @property
    def audit_log(self) -> Path:
        return self.path / "audit.jsonl"

    @property
    def ledger(self) -> Path:
        return self.path / "ledger.json"

    @property
    def log(self) -> Path:
        """May name patients and paths."""
        return self.path / "site.log"

    @property
    def approvals(self) -> Path:
        return self.path / "approved"

    @property
    def kept(self) -> Path:
        """This site's own ComBat parameters for models that it validated."""
        return self.path / "kept"

    @property
    def keys(self) -> Path:
        return self.path / "keys"

    def secret(self, name: str) -> bytes:
        """32 random bytes, made on first use. They never leave the site."""
        path = self.keys / f"{name}.key"
        if not path.exists():
            with FileLock(self.keys / "secrets.lock"):
                if not path.exists():
                    write_atomically(path, secrets.token_bytes(32), private=True)
        return path.read_bytes()

    def note(self, code: str, details: str) -> None:
        """Add to the site's own log."""
        self.log.touch(mode=0o600)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} [{code}] {details}\n")

    def settings(self) -> SiteSettings:
        if not self.settings_file.exists():
            raise FedmarkerError(
                f"{self.path.absolute()} is not a site's folder: it has no site.yaml. "
                "Give the folder with --dir, or make one with `fedmarker site join`."
            )
        return read_options(self.settings_file, SiteSettings)

    def write_settings(self, settings: SiteSettings) -> None:
        written = settings.model_dump(mode="json", exclude_defaults=True)
        text = yaml.safe_dump(written, sort_keys=False, allow_unicode=True)
        write_atomically(self.settings_file, text.encode())

    def table(self) -> TableSource:
        return self.settings().source(self.path)
