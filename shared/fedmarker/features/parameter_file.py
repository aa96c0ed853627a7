"""What a PyRadiomics parameter file holds, whichever engine runs it. This module loads none."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from fedmarker.errors import FedmarkerError
from fedmarker.features.sets import CLASSES, IMAGE_TYPES, Filter, column_names, wavelet_band_names
from fedmarker.options import Options, checked, read_yaml, unknown

_DEPTH = 4
"""A sigma stands in a list, under its key, under its image type, under `imageType`."""
_DEPRECATED = {
    "shape": ("Compactness1", "Compactness2", "SphericalDisproportion"),
    "shape2D": ("SphericalDisproportion",),
    "firstorder": ("StandardDeviation",),
}
"""PyRadiomics still computes these when they are named."""


def read_parameters(path: Path) -> dict[str, Any]:
    return typed_parameters(read_yaml(path), str(path))


def typed_parameters(written: Any, source: str) -> dict[str, Any]:
    """With numbers and booleans where YAML was read as text."""

    def typed(value: Any, depth: int) -> Any:
        if isinstance(value, str):
            for number in (int, float):
                with suppress(ValueError):
                    return number(value)
            return {"true": True, "false": False}.get(value.lower(), value)
        if value is None or isinstance(value, int | float):
            return value
        if depth and isinstance(value, dict):
            return {str(key): typed(entry, depth - 1) for key, entry in value.items()}
        if depth and isinstance(value, list | tuple):
            return [typed(entry, depth - 1) for entry in value]
        raise FedmarkerError(f"{source} is nested too deeply, or holds a value of a strange type.")

    if not isinstance(written, dict):
        raise FedmarkerError(f"{source} must hold `key: value` lines, as the manual shows.")
    return {str(key): typed(value, _DEPTH - 1) for key, value in written.items()}


def label_of(parameters: Mapping[str, Any]) -> str | None:
    label = (parameters.get("setting") or {}).get("label")
    return None if label is None else str(label)


def chosen_classes(
    written: Mapping[str, Sequence[str] | None], force_2d: bool, source: str
) -> dict[str, tuple[str, ...]]:
    """None means all. As in PyRadiomics, shape2D counts only with force2D."""
    classes = {
        family: tuple(dict.fromkeys(names or CLASSES[family]))
        for family, names in (written or CLASSES).items()
        if force_2d or family != "shape2D"
    }
    if not classes:
        raise FedmarkerError(f"{source}: shape2D needs `force2D: true` under `setting`.")
    return classes


class _Naming(BaseModel):
    """The settings that decide the images' names."""

    model_config = ConfigDict(extra="allow")
    force_2d: bool = Field(False, alias="force2D")
    sigma: tuple[int | float, ...] = ()
    level: Annotated[int, Field(gt=0, le=8)] = 1
    harmonics: int = Field(2, alias="lbp3DLevels", gt=0, le=16)

    def images(self, kind: str) -> list[str]:
        if kind == "Wavelet":
            *details, low = wavelet_band_names(2 if self.force_2d else 3)
            levels = ["wavelet", *(f"wavelet{n}" for n in range(2, self.level + 1))]
            return [f"{at}-{band}" for at in levels for band in details] + [f"{levels[-1]}-{low}"]
        if kind == "LBP3D":
            return [*(f"lbp-3D-m{n + 1}" for n in range(self.harmonics)), "lbp-3D-k"]
        return ["lbp-2D"] if kind == "LBP2D" else Filter(kind, self.sigma).images()


class _Outline(Options):
    setting: _Naming = _Naming()
    image_type: dict[str, _Naming | None] = Field(default_factory=dict, alias="imageType")
    feature_class: dict[str, tuple[str, ...] | None] = Field({}, alias="featureClass")
    voxel_setting: Any = Field(None, alias="voxelSetting")


def library_names(parameters: dict[str, Any], source: str) -> list[str]:
    """The features that PyRadiomics gives for these parameters, worked out without it."""
    file = checked(parameters, _Outline, source)

    def require(what: str, name: str, known: Sequence[str]) -> None:
        if name not in known:
            raise FedmarkerError(f"{source}: {unknown(what, name, known)}")

    images = []
    for kind, custom in (file.image_type or {"Original": None}).items():
        require("image type", kind, [*IMAGE_TYPES, "LBP2D", "LBP3D"])
        own = file.setting.model_copy(update=(custom or _Naming()).model_dump(exclude_unset=True))
        if kind == "LoG" and not own.sigma:
            raise FedmarkerError(f"{source}: LoG needs widths, as in LoG: {{sigma: [1.0, 3.0]}}.")
        images += own.images(kind)
    for family, names in file.feature_class.items():
        require("feature class", family, list(CLASSES))
        for name in names or ():
            require(f"{family} feature", name, CLASSES[family] + _DEPRECATED.get(family, ()))
    return column_names(images, chosen_classes(file.feature_class, file.setting.force_2d, source))
