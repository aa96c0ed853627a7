"""`site init EXPORT`: join an export with a spreadsheet, into the site's patient table."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fedmarker.console import progress
from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.files import write_atomically
from fedmarker.tables.rows import SAVE_AS, name_key
from fedmarker.tables.table import ID_COLUMN
from fedmarker_client.export.holdings import Holding, sort_export
from fedmarker_client.export.index import Index, index_export
from fedmarker_client.export.matching import CASE_COLUMNS, Matcher
from fedmarker_client.export.names import NearMisses, parts, phrases
from fedmarker_client.export.problems import Problem
from fedmarker_client.export.record import Record, Revision
from fedmarker_client.export.sheet import Sheet
from fedmarker_client.home import SiteHome, SiteSettings

_TABLE_NAMES = ("patients.csv", "patients-with-scans.csv")
"""The second is for a folder where the first is somebody's own file."""


@dataclass(frozen=True)
class Intake:
    table: Path
    patients: int
    complete: int
    """How many have an image, a mask and, where one is needed, an ROI."""
    problems: list[Problem]
    problems_file: Path


def take_export(
    home: SiteHome,
    export: Path,
    spreadsheet: Path,
    *,
    id_column: str | None,
    roi: str | None,
    phases: Mapping[str, str],
) -> Intake:
    """An option that is not given stays as it was last time."""
    folder, export = home.path.resolve(), export.resolve()
    _check_places(folder, export)
    settings = home.settings() if home.settings_file.exists() else SiteSettings(table=Path())
    mapped = {name_key(ours): theirs for ours, theirs in settings.columns.items()}
    record = Record.read(record_file := folder / "init.json")
    table = _table_path(folder, spreadsheet, record)
    if not table.exists():
        record.columns, record.rows = [], {}
    record.table, record.spreadsheet = table.name, ascii(str(spreadsheet.absolute()))
    record.id_column = id_column or mapped.get(ID_COLUMN) or record.id_column or ID_COLUMN
    record.roi = record.roi if roi is None else roi
    record.phases = dict(phases) or record.phases

    columns = [*CASE_COLUMNS, *(f"{c}_{phase}" for phase in record.phases for c in CASE_COLUMNS)]
    sheet = _read_spreadsheet(spreadsheet, record.id_column).beside([ID_COLUMN, *columns])
    stood = table.read_bytes() if table.exists() else None
    current = Sheet([], {}) if stood is None else Sheet.read(table)
    revision = Revision(record, current, sheet)
    if any("\ufffd" in cell for each in current.rows for cell in revision.edits(each).values()):
        raise FedmarkerError(f"{table} is not UTF-8, so your edits cannot be kept. {SAVE_AS}")

    index = index_export(export)
    if not index.stacks and not index.volumes:
        raise FedmarkerError(
            f"{export} holds no DICOM, NIfTI, NRRD or MHA file that can be read. Give the folder "
            "of the export, with its archives unpacked."
        )
    holdings, problems = sort_export(index, revision.ids, revision.deleted, folder / "series")
    found, near = {}, _spare_ids(index, revision.ids)
    with progress("Matching", total=len(revision.ids)) as advance:
        for patient in revision.ids:
            if patient in holdings:
                matcher = _match(patient, holdings[patient], folder, record, revision, sheet)
                found[patient] = dict.fromkeys(columns, "") | matcher.cells
                problems += matcher.problems.values()
            elif not current.rows.get(patient, {}).get("image"):
                hint = near.hint([patient], "The export")
                fix = "Correct the id in the spreadsheet, or export the patient."
                problems.append(Problem(patient, f"Not found in the export.{hint} {fix}"))
            advance()

    rows = {each: found.get(each, {}) | sheet.rows.get(each, {}) for each in revision.ids}
    revised, record = revision.apply(Sheet(columns + sheet.columns, rows))
    problems = sorted([*problems, *revision.problems()], key=lambda p: (not p.patient, p.patient))
    if stood != (table.read_bytes() if table.exists() else None):
        raise FedmarkerError(f"{table} was changed in the meantime. Run this again.")
    revised.write(table)
    record.write(record_file)
    listing = "".join(f"{problem}\n" for problem in problems) or "Nothing to fix.\n"
    write_atomically(problems_file := folder / "to-fix.txt", listing.encode())
    _point_at(home, settings, table, [ID_COLUMN, *columns])
    doubted = {problem.patient for problem in problems if problem.candidates}
    filled = {each for each, row in revised.rows.items() if row.get("image") and row.get("mask")}
    return Intake(table, len(revised.rows), len(filled - doubted), problems, problems_file)


def _check_places(folder: Path, export: Path) -> None:
    if not export.is_dir():
        raise FedmarkerError(f"{export} is not a folder. Give the folder that holds the export.")
    if folder.is_relative_to(export):
        raise FedmarkerError(
            f"The site's folder {folder} lies in the export, which is only read. "
            "Give a folder outside it, with --dir."
        )


def _table_path(folder: Path, spreadsheet: Path, record: Record) -> Path:
    if record.table:
        table = folder / record.table
        if table.exists() and spreadsheet.exists() and table.samefile(spreadsheet):
            raise FedmarkerError(
                f"{table} is the table that `site init` writes. Give --table the spreadsheet that "
                f"it comes from, which was {record.spreadsheet}. Your edits are kept."
            )
        return table
    for table in map(folder.joinpath, _TABLE_NAMES):
        if not os.path.lexists(table):
            return table
    raise FedmarkerError(
        f"{folder} already holds {' and '.join(_TABLE_NAMES)}. Move one, or give another --dir."
    )


def _read_spreadsheet(path: Path, id_column: str) -> Sheet:
    if path.is_dir():
        raise FedmarkerError(f"{path} is a folder. Give --table a CSV file or a workbook.")
    try:
        return Sheet.read(path, id_column)
    except LocalError as error:
        if error.code != "missing_column":
            raise
        raise FedmarkerError(
            f"{path} has no column {id_column!r}. Name the column of patient ids with --id-column."
        ) from error


def _match(
    patient: str, holding: Holding, folder: Path, record: Record, revision: Revision, sheet: Sheet
) -> Matcher:
    row = {name_key(column): cell for column, cell in sheet.rows.get(patient, {}).items()}
    roi = row.get("table_roi", "").strip() or record.roi
    chosen = {column: cell for column, cell in revision.edits(patient).items() if cell.strip()}
    matcher = Matcher(patient, holding, folder, roi, record.phases, chosen)
    matcher.match()
    return matcher


def _spare_ids(index: Index, ids: Iterable[str]) -> NearMisses:
    names = {part for path in index.volumes for part in parts(index, path)}
    spare = {*index.stacks, *(text for name in names for _, _, text in phrases(name))}
    return NearMisses(spare.difference(ids))


def _point_at(home: SiteHome, settings: SiteSettings, table: Path, ours: list[str]) -> None:
    """The table has the usual names for ids and files, so no mapping may replace them."""
    columns = {
        name: theirs for name, theirs in settings.columns.items() if name_key(name) not in ours
    }
    updated = settings.model_copy(update={"table": Path(table.name), "columns": columns})
    if updated != settings:
        home.write_settings(updated)
