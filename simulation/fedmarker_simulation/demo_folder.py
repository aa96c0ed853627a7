"""The folder that holds a demo's study, its synthetic patients and its results."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from fedmarker.console import note
from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker.options import read_options
from fedmarker.study.plan import Plan
from fedmarker_server.conduct import require_weights, sole_writer

_STAMP = ".fedmarker-demo"
_DRAFT = ".fedmarker-draft-"
_WRITTEN = (
    "study.yaml",
    "data",
    "data-dicom",
    "report.html",
    "figures",
    "tables",
    "results.json",
    "models",
    "sites",
)


def prepare_folder(
    folder: Path,
    original: bytes,
    write: Callable[[Path], None],
    *,
    label: str = "",
    data: str = "data",
) -> tuple[Path, Path]:
    """Return the study file and the data folder. Each is written only if it is not there."""
    _claim(folder, label)
    study = folder / "study.yaml"
    if not study.exists():
        write_atomically(study, original)
    elif study.read_bytes() != original:
        note(f"Running {study} with your changes. Delete it to get the original back.")
    with sole_writer(folder):
        for left in folder.glob(f"{_DRAFT}*"):  # by a run that was stopped
            shutil.rmtree(left)
        if not (folder / data).exists():
            require_weights(read_options(study, Plan))
            note(f"Writing synthetic patients to {folder / data}")
            with TemporaryDirectory(prefix=_DRAFT, dir=folder, ignore_cleanup_errors=True) as draft:
                write(Path(draft, "data"))
                Path(draft, "data").rename(folder / data)
    return study, folder / data


def _claim(folder: Path, label: str) -> None:
    """Refuse a folder where the demo would replace files that are not its own."""
    stamp = f"`fedmarker demo` may replace the results in this folder.\n{label}".encode()
    if (folder / _STAMP).exists():
        if (folder / _STAMP).read_bytes() == stamp:
            return
        held = "another demo"
    elif taken := [name for name in _WRITTEN if (folder / name).exists()]:
        held = f"{', '.join(taken)}, which the demo did not write"
    else:
        return write_atomically(folder / _STAMP, stamp)
    raise FedmarkerError(
        f"{folder} already holds {held}. Nothing was changed. Choose another folder with --out."
    )
