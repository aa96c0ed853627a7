"""What an export holds, from its file names and DICOM headers alone."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fedmarker.console import progress
from fedmarker.imaging.dicom.headers import Header, read_header
from fedmarker.imaging.dicom.stacks import Stack, find_stacks
from fedmarker.imaging.dicom.structures import MASK_MODALITIES
from fedmarker.imaging.volumes import is_volume_file

_BOOKKEEPING = frozenset({"dicomdir", "thumbs.db", "desktop.ini", "__macosx"})


@dataclass
class Index:
    root: Path
    stacks: dict[str, list[Stack]] = field(default_factory=dict)
    """By PatientID, for every patient who has any DICOM file."""
    structures: dict[str, list[Header]] = field(default_factory=dict)
    """RTSTRUCT and SEG files, by PatientID."""
    volumes: list[Path] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)
    """Files of other kinds, damaged files, and folders that cannot be opened."""
    scan_files: Counter[Path] = field(default_factory=Counter)
    """By folder, how many slice files and volumes lie in it or below it."""
    patients: defaultdict[Path, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By folder, whose DICOM files lie in it or below it."""


def index_export(root: Path) -> Index:
    index = Index(root)
    folders = _walk(index)
    headers: defaultdict[str, list[Header]] = defaultdict(list)
    with progress("Reading headers", total=sum(map(len, folders.values()))) as advance:
        for folder, names in folders.items():
            scans, patients = 0, set()
            for path in map(folder.joinpath, names):
                if is_volume_file(path):
                    index.volumes.append(path)
                    scans += 1
                elif header := read_header(path):
                    headers[header.patient_id].append(header)
                    patients.add(header.patient_id)
                    scans += bool(header.slices)
                else:
                    index.unread.append(path)
                advance()
            for holder in (folder, *folder.parents):
                index.scan_files[holder] += scans
                index.patients[holder] |= patients
    for patient, own in headers.items():
        index.stacks[patient] = [stack for stack in find_stacks(own) if len(stack.slices) > 1]
        index.structures[patient] = [each for each in own if each.modality in MASK_MODALITIES]
    return index


def _walk(index: Index) -> dict[Path, list[str]]:
    """Each folder's files. Links are followed, and a folder is visited once."""
    folders: dict[Path, list[str]] = {}
    seen, waiting = set(), [index.root]
    with progress("Listing folders") as advance:
        while waiting:
            folder = waiting.pop()
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            try:
                entries = sorted(filter(_wanted, os.scandir(folder)), key=lambda each: each.name)
                waiting += [Path(each) for each in reversed(entries) if each.is_dir()]
                folders[folder] = [each.name for each in entries if each.is_file()]
            except OSError:
                index.unread.append(folder)
            advance()
    return folders


def _wanted(entry: os.DirEntry[str]) -> bool:
    return not entry.name.startswith(".") and entry.name.lower() not in _BOOKKEEPING
