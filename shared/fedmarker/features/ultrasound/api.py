"""One RF frame's maps and features, for `fedmarker extract` and for Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from pydantic import ValidationError

from fedmarker.errors import FedmarkerError
from fedmarker.features.ultrasound.extractor import MapName, Ultrasound
from fedmarker.imaging.case import CaseFiles

MAP_NAMES = get_args(MapName)


def extract_ultrasound(
    rf: str | Path,
    mask: str | Path,
    maps: str | Sequence[str] = ("dea", "ssd", "nrd"),
    *,
    roi: str | int | None = None,
    sampling_mhz: float | None = None,
    rf_array: str | None = None,
) -> dict[str, float]:
    """345 features for each map, by name. Raises FedmarkerError or its subclass CaseError."""
    options = _options(maps, sampling_mhz, rf_array)
    extraction = options.load("cpu")
    frame = extraction.read(CaseFiles(Path(rf), Path(mask), None if roi is None else str(roi)))
    return dict(zip(options.names(), extraction.compute(frame).tolist(), strict=True))


def ultrasound_maps(
    rf: str | Path,
    maps: str | Sequence[str] = MAP_NAMES,
    *,
    sampling_mhz: float | None = None,
    rf_array: str | None = None,
) -> dict[str, np.ndarray]:
    """Each map over the whole frame, as samples x lines."""
    from fedmarker.features.ultrasound.frame import read_echoes
    from fedmarker.features.ultrasound.maps import MAPS

    options = _options(maps, sampling_mhz, rf_array)
    echoes = read_echoes(Path(rf), options.sampling_mhz, options.rf_array)
    samples, lines = map(np.arange, echoes.rf.shape)
    return {name: MAPS[name](echoes, samples, lines) for name in options.maps}


def _options(
    maps: str | Sequence[str], sampling_mhz: float | None, rf_array: str | None
) -> Ultrasound:
    names = [name.strip() for name in maps.split(",")] if isinstance(maps, str) else maps
    try:
        return Ultrasound.model_validate(
            {"maps": names, "sampling_mhz": sampling_mhz, "rf_array": rf_array}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        text = problem["msg"].removeprefix("Value error, ")
        raise FedmarkerError(f"{problem['loc'][0]}: {text} (got {problem['input']!r}).") from error
