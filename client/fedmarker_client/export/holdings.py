"""Sort an export's files by patient, and say what belongs to nobody."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fedmarker.errors import CaseError
from fedmarker.features.cohort import in_parallel
from fedmarker.files import file_digest, write_atomically
from fedmarker.imaging.case import LIST_SUFFIX
from fedmarker.imaging.dicom.stacks import Stack
from fedmarker_client.export.contents import Mask, Scan, identify
from fedmarker_client.export.index import Index
from fedmarker_client.export.names import NearMisses, owners, parts, phrases
from fedmarker_client.export.problems import Problem, some

_NOT_IN_A_CELL = re.compile(r"[\ud800-\udfff]|\s$" + (r"|\\" if os.sep == "/" else ""))
_DOCUMENTS = {".csv", ".xlsx", ".xls", ".txt", ".md", ".pdf", ".json", ".xml", ".html", ".yaml"}


@dataclass
class Holding:
    scans: list[Scan] = field(default_factory=list)
    masks: list[Mask] = field(default_factory=list)


def sort_export(
    index: Index, ids: Collection[str], left_out: Collection[str], lists: Path
) -> tuple[dict[str, Holding], list[Problem]]:
    """The files of those of `ids` who have any. Lists of series are written into `lists`."""
    volumes = owners(index, [*ids, *left_out])
    holdings: defaultdict[str, Holding] = defaultdict(Holding)
    files, problems = [], []
    for patient in filter(index.stacks.__contains__, ids):
        holdings[patient].scans += [_scan(index, s, lists) for s in index.stacks[patient]]
        files += [(patient, each.path, each.description) for each in index.structures[patient]]
    for path, (patient, *others) in ((p, sorted(own)) for p, own in volumes.items() if own):
        if others:
            named = some([patient, *others])
            problems.append(Problem("", f"{path} names several patients: {named}. Rename it."))
        elif patient in ids:
            files.append((patient, path, "/".join(parts(index, path)).replace(patient, "")))

    found = in_parallel(lambda file: identify(*file[1:]), files, "Opening masks and volumes")
    for (patient, path, _), item in zip(files, found, strict=True):
        own = holdings[patient]
        if isinstance(item, CaseError):
            problems.append(Problem(patient, item.message))
        elif _NOT_IN_A_CELL.search(str(path)):
            problems.append(Problem(patient, f"A table cannot hold the path {path}. Rename it."))
        elif isinstance(item, Scan):
            own.scans.append(item)
        elif not any(_same_mask(item, other) for other in own.masks):
            own.masks.append(item)
    problems += _unmatched(
        index, volumes, [each for each in ids if each not in holdings], ids, left_out
    )
    return dict(holdings), problems + list(_unread(index))


def _same_mask(first: Mask, second: Mask) -> bool:
    return first.name == second.name and file_digest(first.path) == file_digest(second.path)


def _scan(index: Index, stack: Stack, lists: Path) -> Scan:
    files = sorted({each.path for each in stack.slices}, key=str)
    folder = files[0].parent
    alone = index.scan_files[folder] == len(files) and all(f.parent == folder for f in files)
    path = files[0] if len(files) == 1 else folder
    if not (alone or len(files) == 1) or _NOT_IN_A_CELL.search(str(path)):
        path = _write_list(stack, files, lists)
    return Scan(path, stack.header.description, stack)


def _write_list(stack: Stack, files: Sequence[Path], lists: Path) -> Path:
    """Named by the series, so that a pasted path stays right when the export grows or moves."""
    header, first = stack.header, stack.slices[0]
    grid = [round(value, 2) + 0.0 for value in first.orientation + first.spacing]
    key = repr((header.patient_id, header.series, stack.acquisition, first.shape, grid))
    title = "_".join(re.findall(r"[A-Za-z0-9]+", f"{header.patient_id} {header.label}"))[:80]
    path = lists / f"{title}_{hashlib.sha256(key.encode()).hexdigest()[:10]}{LIST_SUFFIX}"
    inside = files[0].is_relative_to(lists.parent)
    lines = (os.path.relpath(file, lists) if inside else file for file in files)
    content = b"".join(os.fsencode(line) + b"\n" for line in lines)
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)
    return path


def _unmatched(
    index: Index,
    volumes: dict[Path, set[str]],
    lacking: Sequence[str],
    ids: Collection[str],
    left_out: Collection[str],
) -> Iterator[Problem]:
    """The export's side. The table's is listed with each patient's empty cells."""
    near = NearMisses(lacking)
    fix = "Correct the id in the spreadsheet, or add the patient."
    for patient in sorted({*index.stacks}.union(*volumes.values()).difference(ids, left_out, [""])):
        hint = near.hint([patient], "The spreadsheet")
        yield Problem(patient, f"In the export, but not in the spreadsheet.{hint} {fix}")
    for path in (path for path, own in volumes.items() if not own):
        texts = (text for part in parts(index, path) for _, _, text in phrases(part))
        hint = near.hint(texts, "The spreadsheet")
        yield Problem("", f"{path} names no patient of the spreadsheet.{hint} {fix}")
    nameless = [stack.header for stack in index.stacks.get("", ())] + index.structures.get("", [])
    for header in nameless:
        yield Problem("", f"{header.path} has no PatientID. Export its series again, with one.")


def _unread(index: Index) -> Iterator[Problem]:
    if unread := [path for path in index.unread if path.suffix.lower() not in _DOCUMENTS]:
        yield Problem(
            "",
            f"{len(unread):,} file(s) or folder(s) are damaged, locked, or not DICOM, NIfTI, "
            f"NRRD or MHA: {some(unread)}. If they hold scans, unpack them or export them again.",
        )
