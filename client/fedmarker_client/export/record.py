"""What `site init` wrote last time. Whatever differs from it now is a person's edit."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker_client.export.problems import Problem, some
from fedmarker_client.export.sheet import Sheet


class Record(BaseModel):
    table: str = ""
    """The patient table's name in the site's folder."""
    spreadsheet: str = ""
    id_column: str = ""
    roi: str = ""
    phases: dict[str, str] = {}
    columns: list[str] = []
    rows: dict[str, dict[str, str]] = {}

    @classmethod
    def read(cls, path: Path) -> "Record":
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            raise FedmarkerError(
                f"{path} is damaged, so your edits cannot be told from the rest. Restore it, or "
                "delete it to get a new table beside the present one."
            ) from error

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode(), private=True)


class Revision:
    """The table as it stands, brought up to date in all that nobody has edited."""

    def __init__(self, record: Record, current: Sheet, sheet: Sheet) -> None:
        self._record, self._current, self._sheet = record, current, sheet
        self.deleted = [p for p in sheet.rows if p in record.rows and p not in current.rows]
        kept = [p for p in current.rows if p in sheet.rows or p not in record.rows or self.edits(p)]
        self.ids = dict.fromkeys([*kept, *(p for p in sheet.rows if p not in record.rows)])

    def edits(self, patient: str) -> dict[str, str]:
        written = self._record.rows.get(patient, {})
        row = self._current.rows.get(patient, {})
        return {c: cell for c, cell in row.items() if cell.strip() != written.get(c, "").strip()}

    def apply(self, fresh: Sheet) -> tuple[Sheet, Record]:
        """The table to write, and the record of it."""
        record, current = self._record, self._current
        rows, written = {}, {patient: dict[str, str]() for patient in self.deleted}
        for patient in self.ids:
            before, edits = record.rows.get(patient, {}), self.edits(patient)
            rows[patient] = before | fresh.rows[patient] | edits
            # An edit stays one, even where the new value agrees with it.
            own = before | {c: cell for c, cell in fresh.rows[patient].items() if c not in edits}
            if own or patient in self._sheet.rows:
                written[patient] = own
        edited = {column for patient in self.ids for column in self.edits(patient)}
        gone = set(record.columns).difference(fresh.columns, edited)
        columns = [column for column in current.columns if column not in gone]
        columns += [c for c in fresh.columns if c not in record.columns and c not in columns]
        update = {"columns": fresh.columns, "rows": written}
        return Sheet(columns, rows), record.model_copy(update=update)

    def problems(self) -> Iterator[Problem]:
        if dropped := [patient for patient in self._current.rows if patient not in self.ids]:
            yield Problem("", f"Removed, as the spreadsheet no longer has them: {some(dropped)}.")
        if self.deleted:
            yield Problem(
                "",
                f"Left out, as you deleted their rows: {some(self.deleted)}. To bring one back, "
                "add a row with its id, and run this again.",
            )
        for patient in self.ids:
            if patient in self._sheet.rows:
                yield from self._conflicts(patient, self._sheet.rows[patient])
            else:
                problem = (
                    "Kept with your edits, but not in the spreadsheet. Add it, or delete the row."
                )
                yield Problem(patient, problem)

    def _conflicts(self, patient: str, row: Mapping[str, str]) -> Iterator[Problem]:
        for column, cell in self.edits(patient).items():
            if row.get(column, cell) not in (cell, self._record.rows.get(patient, {}).get(column)):
                yield Problem(
                    patient,
                    f"`{column}` keeps your {cell!r}, but the spreadsheet now has {row[column]!r}. "
                    "Make the two agree.",
                )
