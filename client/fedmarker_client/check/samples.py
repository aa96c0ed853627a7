"""Small built-in inputs whose right answers are known. They come from formulas, not from a seed."""

from importlib.resources import files

import numpy as np
import SimpleITK as sitk  # noqa: N813
from pydantic import BaseModel


class References(BaseModel):
    """`references.json`, which `python -m tests.check.references` writes."""

    encoded: dict[str, str]
    """By transfer syntax UID, `pattern` as a compressed frame, in hexadecimal."""
    features: list[float]
    """PyRadiomics' values for `phantom`, in the order of the `wavelet` set."""

    @classmethod
    def read(cls) -> "References":
        return cls.model_validate_json(files(__package__).joinpath("references.json").read_bytes())


def pattern() -> np.ndarray:
    """A slice that uses all 16 bits."""
    row, column = np.mgrid[:32, :32]
    return np.asarray(row * 2000 + column * 97 + row * column % 5, np.uint16)


def phantom() -> tuple[sitk.Image, sitk.Image]:
    """A textured ellipsoid on an anisotropic grid, and its mask."""
    z, y, x = np.mgrid[:12, :28, :28]
    hu = 40.3 + 70 * np.sin(0.9 * x + 0.4 * z) * np.cos(0.6 * y) + (x * x + 7 * y * z) % 61
    inside = ((x - 13.2) / 10) ** 2 + ((y - 13.7) / 8) ** 2 + ((z - 5.4) / 3.5) ** 2 < 1
    image = sitk.GetImageFromArray(hu.astype(np.float32))
    image.SetSpacing((0.8125, 0.8125, 2.375))
    mask = sitk.GetImageFromArray(inside.astype(np.uint8))
    mask.CopyInformation(image)
    return image, mask
