"""A site's folder: its settings, and all that the node stores."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker.options import Options, read_options
from fedmarker.tables.source import TableSource


class SiteSettings(Options):
    """`site.yaml`. Relative paths start at the site's folder."""

    name: str
    table: Path
    table_site: str | None = None
    """In a table of several sites, the value of `site` that marks this one's rows."""
    columns: dict[str, str] = {}  # noqa: RUF012
    """The study's name for a column, and the table's."""
    cache: Path = Path("cache")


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

    def settings(self) -> SiteSettings:
        if not self.settings_file.exists():
            raise FedmarkerError(f"{self.path} is not a site's folder: it has no site.yaml.")
        return read_options(self.settings_file, SiteSettings)

    def write_settings(self, settings: SiteSettings) -> None:
        written = settings.model_dump(mode="json", exclude_defaults=True)
        text = yaml.safe_dump(written, sort_keys=False, allow_unicode=True)
        write_atomically(self.settings_file, text.encode())

    def table(self) -> TableSource:
        settings = self.settings()
        return TableSource(
            path=self.path / settings.table, site=settings.table_site, columns=settings.columns
        )
