"""A study file's `ultrasound:`. This module loads no engine."""

import hashlib
import json
from typing import Literal

from pydantic import Field, field_validator

from fedmarker.features.extractor import Extraction, Extractor
from fedmarker.features.sets import CLASSES
from fedmarker.options import optional

MapName = Literal["b_mode", "dea", "ssd", "nrd"]

ENGINE_VERSION = 1
"""Raise it whenever a change to reading, a map or its texture can alter a value."""
RF_SUFFIXES = (".npy", ".mat", ".h5", ".hdf5")
SAMPLING_MHZ = (1.0, 1000.0)
BIN_COUNT = 32
BANDS = ("LL", "LH", "HL", "HH")
"""Low or high pass across the lines, then along them."""
_LEFT_OUT = {
    "firstorder": "10Percentile 90Percentile TotalEnergy",
    "glcm": "Idmn Idn MCC SumAverage DifferenceAverage SumSquares ClusterTendency",
}
FEATURES = {
    family: tuple(name for name in CLASSES[family] if name not in _LEFT_OUT.get(family, "").split())
    for family in ("firstorder", "glcm", "glrlm", "glszm", "ngtdm")
}


class Ultrasound(Extractor):
    shorthand = "maps"
    maps: tuple[MapName, ...] = Field(("dea", "ssd", "nrd"), min_length=1)
    sampling_mhz: float | None = optional(ge=SAMPLING_MHZ[0], le=SAMPLING_MHZ[1])
    """For files that do not state their own."""
    rf_array: str | None = optional(min_length=1)
    """The frame's name, in files that hold several arrays."""

    @field_validator("maps")
    @classmethod
    def _distinct(cls, maps: tuple[MapName, ...]) -> tuple[MapName, ...]:
        if len(set(maps)) < len(maps):
            raise ValueError("a map stands twice; keep one")
        return maps

    def each_map(self) -> list["Ultrasound"]:
        """Their names, joined, are this one's."""
        return [self.model_copy(update={"maps": (name,)}) for name in self.maps]

    def names(self) -> list[str]:
        return [
            f"{kind}_{image}_{family}_{name}"
            for kind in self.maps
            for image in ("original", *(f"wavelet-{band}" for band in BANDS))
            for family, names in FEATURES.items()
            for name in names
        ]

    def fingerprint(self) -> str:
        settings = [ENGINE_VERSION, BIN_COUNT, self.sampling_mhz, self.rf_array, self.names()]
        return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]

    def describe(self) -> str:
        names = ("B-mode" if name == "b_mode" else name.upper() for name in self.maps)
        return f"ultrasound texture ({', '.join(names)})"

    def load(self, device: str) -> Extraction:
        from fedmarker.features.ultrasound.frame import read_frame
        from fedmarker.features.ultrasound.texture import frame_features, warm_up

        warm_up()
        return Extraction(
            read=lambda files: read_frame(files, self.sampling_mhz, self.rf_array),
            compute=lambda frame: frame_features(frame, self.maps),
        )
