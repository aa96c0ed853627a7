"""A study file's `radiomics:`."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import (
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features.api import Engine
from fedmarker.features.extractor import Extraction, Extractor
from fedmarker.features.parameter_file import (
    label_of,
    library_names,
    read_parameters,
    typed_parameters,
)
from fedmarker.features.parameters import native_settings
from fedmarker.features.procedure import procedure
from fedmarker.features.sets import (
    FeatureSet,
    Mode,
    Settings,
    feature_names,
    fingerprint,
    settings_of,
)
from fedmarker.options import SETTINGS_FOLDER, optional

if TYPE_CHECKING:
    from fedmarker.imaging.reading import Case

_SOURCE = "`parameters`"
_COARSEST_MM = 5.0


class Radiomics(Extractor):
    shorthand = "set"
    set: FeatureSet | None = optional()
    parameters: str | None = optional()
    """A parameter file's content, never its path, as JSON with sorted keys."""
    mode: Mode = optional("3d")
    engine: Engine = optional("native")

    @classmethod
    def from_scalar(cls, value: Any) -> Any:
        is_file = str(value).lower().endswith((".yaml", ".yml"))
        return {"parameters": value} if is_file else super().from_scalar(value)

    def names(self) -> list[str]:
        source = self._source()
        if isinstance(source, Settings):
            return feature_names(source)
        return library_names(source, _SOURCE)

    def fingerprint(self) -> str:
        released = fingerprint(self.set or "original")
        if self.set and (self.mode, self.engine) == ("3d", "native"):
            return released
        return hashlib.sha256((released + self.model_dump_json()).encode()).hexdigest()[:16]

    def describe(self) -> str:
        """A search names its inputs by this, so plans' hashes depend on its words."""
        where = {"3d": "", "2d": " of the largest slice", "three_slices": " of three slices"}
        by = " by PyRadiomics" if self.engine == "pyradiomics" else ""
        return f"{self.set or 'custom'} radiomics{where[self.mode]}{by}"

    def describe_in_full(self) -> str:
        source = self._source()
        if not isinstance(source, Settings):
            return f"{self.describe()}, with the parameters {self.parameters}"
        stages = "; ".join(procedure(source, self.mode))
        return f"{self.describe()} ({len(self.names()):,} features): {stages}"

    def margin_mm(self) -> tuple[float, float]:
        source = self._source()
        if not isinstance(source, Settings) or source.pad is None or source.normalize_scale:
            return super().margin_mm()
        reach = (source.pad + 3) * max(step or _COARSEST_MM for step in source.spacing_mm)
        return reach, reach

    def load(self, device: str) -> Extraction:
        from fedmarker.features.modes import in_mode
        from fedmarker.imaging.reading import read_case

        compute, label = self._engine(), label_of(json.loads(self.parameters or "{}"))
        return Extraction(
            read=lambda files: read_case(replace(files, roi=files.roi or label)),
            compute=lambda case: compute(in_mode(case, self.mode)),
        )

    def _source(self) -> Settings | dict[str, Any]:
        if self.set is not None:
            return settings_of(self.set, self.mode)
        content: dict[str, Any] = json.loads(self.parameters or "{}")
        return native_settings(content, _SOURCE) if self.engine == "native" else content

    def _engine(self) -> Callable[["Case"], np.ndarray]:
        source = self._source()
        if self.engine == "native" and isinstance(source, Settings):
            from fedmarker.features.radiomics.engine import extract_features
            from fedmarker.features.warm_up import warm_up

            warm_up()
            return lambda case: extract_features(case, source)

        from fedmarker.features.pyradiomics import load_pyradiomics

        run, names = load_pyradiomics(source), self.names()
        return lambda case: _complete(run(case), names)

    @field_validator("parameters", mode="before")
    @classmethod
    def _take_in(cls, written: Any) -> str | None:
        if written is None:
            return None
        try:
            content = _file(written) if isinstance(written, str) else written
            return json.dumps(typed_parameters(content, _SOURCE), sort_keys=True, allow_nan=False)
        except FedmarkerError as error:
            raise ValueError(str(error)) from error

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.set is None) == (self.parameters is None):
            raise ValueError("write either `set` (original, wavelet or all) or `parameters`")
        try:
            self.names()
        except FedmarkerError as error:
            raise ValueError(str(error)) from error
        return self

    @model_serializer(mode="wrap")
    def _shortest(self, dump: SerializerFunctionWrapHandler) -> Any:
        written = dump(self)
        if written.get("parameters"):
            written["parameters"] = json.loads(written["parameters"])
        return written["set"] if written.keys() == {"set"} else written


def _file(name: str) -> dict[str, Any]:
    folder = SETTINGS_FOLDER.get()
    if folder is None:
        raise ValueError("only a study file may name a parameter file. Give its content instead")
    try:
        return read_parameters(folder / name)
    except OSError as error:
        raise ValueError(
            f"{folder / name} cannot be read ({error.strerror}). Give its path from the study file"
        ) from error


def _complete(found: dict[str, float], names: list[str]) -> np.ndarray:
    values = np.array([found.get(name, np.nan) for name in names])
    if len(lacking := np.flatnonzero(~np.isfinite(values))):
        raise CaseError(
            "pyradiomics_failed",
            f"PyRadiomics gave no value for {len(lacking)} features, such as {names[lacking[0]]}. "
            "The ROI or the scan may be too small for them, or a filter may lack a package.",
        )
    return values
