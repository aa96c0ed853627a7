"""A stored file's format number, which is read before the rest of it."""

from pathlib import Path

from pydantic import BaseModel

from fedmarker import __version__


class Stamp(BaseModel):
    format: int


def too_new(path: Path, found: int, known: int) -> str:
    return (
        f"{path} was written by a newer fedmarker, in format {found}. This one, {__version__}, "
        f"reads up to format {known}. Upgrade it."
    )
