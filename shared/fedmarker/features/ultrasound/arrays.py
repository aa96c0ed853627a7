"""The arrays of a NumPy, MATLAB, HDF5 or PNG file, listed before any is loaded."""

import math
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np
from PIL import Image
from scipy.io import matlab

from fedmarker.errors import CaseError
from fedmarker.features.ultrasound.extractor import RF_SUFFIXES

MAX_SAMPLES = 2**24
"""Of one array: 16,384 samples on each of 1,024 lines."""
_MAX_ENTRIES = 10_000
_NOT_NUMBERS = ("cell", "struct", "object", "char", "sparse", "function", "opaque", "unknown")
_DAMAGE: Any = (
    *(OSError, EOFError, ValueError, TypeError, LookupError, RuntimeError, SyntaxError),
    *(ArithmeticError, TokenError, zlib.error, matlab.MatReadError, Image.DecompressionBombError),
)


@dataclass(frozen=True)
class Stored:
    name: str
    shape: tuple[int, ...]
    load: Callable[[], Any]

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2].lower()

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(side for side in self.shape if side != 1)

    def read(self, path: Path) -> np.ndarray:
        if math.prod(self.shape) > MAX_SAMPLES:
            raise CaseError(
                "volume_too_large",
                f"{path} holds {' x '.join(map(str, self.shape))} values, above the limit of "
                f"{MAX_SAMPLES:,}. Save one frame, cropped around the ROI.",
            )
        values = np.asarray(self.load())
        if values.dtype.kind not in "biuf":
            raise CaseError(
                "not_real_numbers",
                f"{self.name!r} in {path} is not an array of real numbers. Save it as integers or "
                "floats; IQ data must first be modulated back to RF.",
            )
        with np.errstate(all="ignore"):
            return np.array(values, np.float64).squeeze()


@contextmanager
def open_arrays(path: Path) -> Iterator[list[Stored]]:
    """Damage that shows while they are read becomes a CaseError too."""
    lister = _LISTERS.get(path.suffix.lower())
    if lister is None or path.is_dir():
        raise CaseError(
            "unsupported_format",
            f"{path} is not in a format for RF frames and their masks. Save it as one of "
            f"{', '.join(RF_SUFFIXES)}, or a mask as .png.",
        )
    if not os.access(path, os.R_OK):
        raise CaseError("missing_file", f"{path} cannot be opened. Give a file that you may read.")
    try:
        with lister(path) as arrays:
            yield arrays
    except _DAMAGE as error:
        raise CaseError(
            "unreadable_file",
            f"{path} is damaged, cut short or not a {path.suffix} file of plain numbers. "
            "Export or copy it again.",
        ) from error


@contextmanager
def _npy(path: Path) -> Iterator[list[Stored]]:
    mapped = np.lib.format.open_memmap(path, "r")  # which refuses pickled objects
    yield [Stored("array", mapped.shape, lambda: mapped)]


@contextmanager
def _png(path: Path) -> Iterator[list[Stored]]:
    with Image.open(path, formats=["PNG"]) as image:
        plain = len(image.getbands()) == 1
        yield [Stored("picture", image.size[::-1], lambda: image if plain else image.convert("L"))]


@contextmanager
def _mat(path: Path) -> Iterator[list[Stored]]:
    if h5py.is_hdf5(path):
        with _hdf5(path) as arrays:
            yield arrays
        return

    def load(name: str) -> Any:
        return matlab.loadmat(path, variable_names=[name])[name]

    yield [
        Stored(name, shape, partial(load, name))
        for name, shape, kind in matlab.whosmat(path)
        if kind not in _NOT_NUMBERS
    ]


@contextmanager
def _hdf5(path: Path) -> Iterator[list[Stored]]:
    """Links and data kept in other files are passed over: the cache would not see them change."""
    arrays: list[Stored] = []

    def visit(name: str | bytes, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            text = item.dtype.kind in "OS" or item.attrs.get("MATLAB_class") == b"char"
            if not (text or item.external or item.is_virtual):
                arrays.append(Stored(str(name), item.shape, lambda: item[()]))
        for key in item.attrs:
            header = item.attrs.get_id(key)
            if header.shape in ((), (1,), (1, 1)) and header.dtype.kind in "iuf":
                arrays.append(Stored(f"{name!s}/{key}", (), partial(item.attrs.get, key)))
        if len(arrays) > _MAX_ENTRIES:
            raise CaseError(
                "too_many_arrays",
                f"{path} holds over {_MAX_ENTRIES:,} arrays. Save the one frame in its own file.",
            )

    with h5py.File(path, "r", locking=False) as file:
        visit("", file)
        file.visititems(visit)
        yield arrays


_LISTERS: dict[str, Callable[[Path], AbstractContextManager[list[Stored]]]] = {
    ".npy": _npy,
    ".mat": _mat,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".png": _png,
}
