"""Make a folder a site's."""

from pathlib import Path

from fedmarker.errors import FedmarkerError
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import SITE_COLUMN
from fedmarker_client.home import SiteHome, SiteSettings


def set_up_site(home: SiteHome, *, name: str | None, table: Path | None) -> SiteSettings:
    """Create or update site.yaml, once the table has been read without fault."""
    before = home.settings() if home.settings_file.exists() else None
    if before is None and table is None:
        raise FedmarkerError("This site has no patient table yet. Give it with --table FILE.")
    changes = {"name": name, "table": table and table.absolute()}
    written = before.model_dump(exclude_defaults=True) if before else {}
    settings = SiteSettings.model_validate(written | {k: v for k, v in changes.items() if v})
    patients = settings.source(home.path).read()
    # In a table of several sites, the others' rows must not pass for this one's.
    sites = set(map(name_key, patients.cells(SITE_COLUMN))) if patients.find(SITE_COLUMN) else set()
    if name and {name_key(name)} < sites:
        settings = settings.model_copy(update={"table_site": name})
    if settings != before:
        home.write_settings(settings)
    return settings
