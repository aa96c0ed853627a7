"""Where one patient's scan and mask are. This module loads no imaging library."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from fedmarker.errors import CaseError
from fedmarker.files import file_digest

LIST_SUFFIX = ".series"
"""A text file that names a series' DICOM files, one to a line, for those that share a folder."""
MAX_FILES = 50_000


@dataclass(frozen=True)
class CaseFiles:
    image: Path
    """A volume, a DICOM file, a folder of DICOM files, or a list of them."""
    mask: Path
    """A volume, a DICOM file, or a folder that holds one."""
    roi: str | None = None
    """A label such as "2", or a name. Needed only when the mask holds several."""
    later_phases: tuple["CaseFiles", ...] = ()
    """Scans that are cut to one grid with this one."""

    @property
    def shares_mask(self) -> bool:
        return all((later.mask, later.roi) == (self.mask, self.roi) for later in self.later_phases)

    def image_files(self) -> list[Path]:
        return _files("image", self.image)

    def mask_files(self) -> list[Path]:
        return _files("mask", self.mask)

    def digest(self) -> str:
        """A hash of the files' content and the choice of ROI."""
        hashes = [
            sorted(map(file_digest, files)) for files in (self.image_files(), self.mask_files())
        ]
        later = [phase.digest() for phase in self.later_phases]
        return hashlib.sha256(json.dumps([*hashes, self.roi, *later]).encode()).hexdigest()


def _files(role: str, path: Path) -> list[Path]:
    try:
        files = _listed(path)
        if len(files) > MAX_FILES:
            raise CaseError(
                "too_many_files",
                f"The {role} {path} holds over {MAX_FILES:,} files. Give the patient's own folder, "
                "or let `fedmarker site init` sort the export.",
            )
        for file in files:
            file.open("rb").close()
    except (OSError, ValueError) as error:
        culprit = getattr(error, "filename", None) or path
        raise CaseError(
            "missing_file",
            f"The {role} {culprit} cannot be opened ({getattr(error, 'strerror', error)}). "
            "Give the path of a file or DICOM folder that you may read.",
        ) from error
    return files


def _listed(path: Path) -> list[Path]:
    if path.suffix == LIST_SUFFIX:
        return [path.parent / os.fsdecode(line) for line in path.read_bytes().splitlines() if line]
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    for folder, _, names in os.walk(path):
        files += filter(Path.is_file, (Path(folder, name) for name in names))
        if len(files) > MAX_FILES:
            break
    return sorted(files)
