"""Where a site's patient table is, and the forms that `--data` takes."""

from pathlib import Path
from typing import Any

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.options import Options, read_options
from fedmarker.tables.grid import Grid, read_grid
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import ID_COLUMN, PatientTable

SITE_COLUMN = "site"
_TABLE_NAMES = ("patients.csv", "patients.xlsx")


class TableMapping(Options):
    """How a site's table differs from what a study expects."""

    columns: dict[str, str] = {}  # noqa: RUF012
    """The study's name for a column, and the table's."""
    labels: dict[str, dict[str, str | None]] = {}  # noqa: RUF012
    """For a column, the table's values and what they mean."""

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in written.items() if value is not None}


class _SiteFile(TableMapping):
    """A site.yaml beside a table, of which only the table's name and mapping count."""

    table: Path | None = None

    @classmethod
    def read(cls, folder: Path) -> "_SiteFile":
        path = folder / "site.yaml"
        try:
            return read_options(path, cls, only_known=True) if path.exists() else cls()
        except (OSError, FedmarkerError) as error:
            raise LocalError("bad_site_file", str(error)) from error


class TableSource(TableMapping):
    path: Path
    """A table; or a site's folder, whose table and site.yaml are looked up when it is read."""
    site: str | None = None
    """Keep only the rows whose `site` column has this value, in any letter case."""

    def read(self) -> PatientTable:
        grid, table = self._open()
        rows = list(range(len(table)))
        if self.site is not None:
            sites = _sites(table)
            own = {site for site in set(sites) if name_key(site) == name_key(self.site)}
            rows = [row for row, site in enumerate(sites) if site in own]
            if not rows:
                raise LocalError(
                    "missing_site",
                    f"{table.path} has no patient of the site {self.site!r}. "
                    f"Its sites are: {', '.join(sorted(set(sites)))}.",
                )
        for row in sorted(grid.overlong.intersection(rows)):
            raise LocalError(
                "row_too_long",
                f"{table.path}, row {table.row_number(row)} has more cells than the header has "
                "names. Name every column, and quote any value that holds the delimiter.",
            )
        if len(rows) < len(table):
            table = table.take(rows)
        _check_ids(table)
        return table

    def _open(self) -> tuple[Grid, PatientTable]:
        path, columns, labels = self.path, self.columns, self.labels
        if path.is_dir():
            beside = _SiteFile.read(path)
            path = path / beside.table if beside.table else _table_in(path)
            columns, labels = beside.columns | columns, beside.labels | labels
        id_column = next((v for k, v in columns.items() if name_key(k) == ID_COLUMN), ID_COLUMN)
        grid = read_grid(path, id_column)
        return grid, PatientTable(grid, columns, labels)


def find_sites(data: Path) -> dict[str | None, TableSource]:
    """Each site's table by the site's name. A table with no `site` column has the key None."""
    if data.is_dir() and not _tables_in(data):
        folders = [path for path in sorted(data.iterdir()) if _tables_in(path)]
        if not folders:
            raise LocalError(
                "missing_table",
                f"Neither {data} nor a folder in it holds {' or '.join(_TABLE_NAMES)}. "
                "Give a patient table, or a folder with one sub-folder per site.",
            )
        return {folder.name: TableSource(path=folder) for folder in folders}
    _, table = TableSource(path=data)._open()
    if table.find(SITE_COLUMN) is None:
        return {None: TableSource(path=data)}
    spellings: dict[str, str] = {}
    for site in dict.fromkeys(_sites(table)):
        spellings.setdefault(name_key(site), site)
    return {site: TableSource(path=data, site=site) for site in spellings.values()}


def _sites(table: PatientTable) -> list[str]:
    sites = table.cells(SITE_COLUMN)
    if "" in sites:
        problem = "the site is empty. Fill it in, or delete the row."
        raise table.fault("missing_site", sites.index(""), SITE_COLUMN, problem)
    return sites


def _check_ids(table: PatientTable) -> None:
    first: dict[str, int] = {}
    for row, patient in enumerate(table.ids):
        if not patient:
            problem = "the id is empty. Fill it in, or delete the row."
            raise table.fault("missing_id", row, ID_COLUMN, problem)
        if first.setdefault(patient, row) != row:
            problem = (
                f"patient {patient!r} is also in row {table.row_number(first[patient])}. "
                "Keep one row per patient."
            )
            raise table.fault("duplicate_patient", row, ID_COLUMN, problem)


def _tables_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.name.lower() in _TABLE_NAMES)
    except (NotADirectoryError, FileNotFoundError, PermissionError):
        return []


def _table_in(folder: Path) -> Path:
    tables = _tables_in(folder)
    if len(tables) > 1:
        names = " and ".join(path.name for path in tables)
        raise LocalError("several_tables", f"{folder} holds {names}. Move one of them away.")
    return tables[0] if tables else folder / _TABLE_NAMES[0]
