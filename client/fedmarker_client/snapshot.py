"""A fingerprint of the patients that a plan would use, to which an approval is bound."""

import hashlib
import json

from fedmarker.errors import CaseError
from fedmarker.federation.wire import Message
from fedmarker.imaging.case import CaseFiles
from fedmarker.study.columns import used_columns
from fedmarker.study.plan import Plan
from fedmarker.tables.hashes import RowHashes
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable
from fedmarker_client.cohort import cases_by_phase

_DIGITS = 32


class Snapshot(Message):
    reads: str
    """A hash of which columns and files the plan reads."""
    patients: dict[str, str]
    """A hash of each patient's id, and one of all that the plan reads of them."""

    @classmethod
    def of(cls, plan: Plan, table: PatientTable) -> "Snapshot":
        names = sorted(set(map(name_key, used_columns(plan, table.columns))))
        rows = RowHashes(table, names)
        listed = cases_by_phase(table, plan.parts())
        scans = [cases for cases, _ in listed.values()] or [{}]
        records = {
            _hash(patient): rows.finish(row, [_content(c.get(patient)) for c in scans])[:_DIGITS]
            for row, patient in enumerate(table.ids)
        }
        reads = _hash([names, any(scans), *filter(None, listed)])
        return cls(reads=reads, patients=dict(sorted(records.items())))

    def distance(self, other: "Snapshot") -> int:
        """Patients added or removed, and if the same data are read, those in whom they changed."""
        if other.reads != self.reads:
            return len(self.patients.keys() ^ other.patients.keys())
        return len({patient for patient, _ in self.patients.items() ^ other.patients.items()})


def _content(files: CaseFiles | None) -> str | None:
    try:
        return files.digest() if files else None
    except (CaseError, OSError):
        return None


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:_DIGITS]
