"""Each patient's tumour volume, which the models are compared with."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fedmarker.features.extractor import Extraction, Extractor
from fedmarker.features.parameter_file import label_of
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sources import Part
from fedmarker.features.ultrasound.extractor import Ultrasound
from fedmarker.imaging.case import CaseFiles

FEATURE = "original_shape_VoxelVolume"
_VERSION = 1
"""Raise it whenever a change to reading can alter a value: it keys the cache."""


class Volume(Extractor):
    """The ROI's voxels on the scan's own grid, in cubic millimetres."""

    label: str | None = None
    """The ROI of patients whose row names none."""

    def names(self) -> list[str]:
        return [FEATURE]

    def fingerprint(self) -> str:
        return f"volume-{_VERSION}-{(self.label or '').encode().hex()}"

    def describe(self) -> str:
        return "the tumour's volume"

    def margin_mm(self) -> tuple[float, float]:
        return 0.0, 0.0

    def load(self, device: str) -> Extraction:
        from fedmarker.imaging.reading import Case, read_case

        def read(files: CaseFiles) -> Case:
            return read_case(replace(files, roi=files.roi or self.label))

        def measure(case: Case) -> NDArray[np.float64]:
            return np.array([case.roi.sum() * abs(np.linalg.det(case.voxels.grid().steps))])

        return Extraction(read=read, compute=measure)


def volume_part(parts: Sequence[Part]) -> Part | None:
    """One of these that has the volume already, or else a new one. None without CT masks."""
    scans = [part for part in parts if part.needed and not isinstance(part.extractor, Ultrasound)]
    for part in scans:
        own = part.extractor
        if isinstance(own, Radiomics) and own.mode == "3d" and FEATURE in own.names():
            return part
    if not scans:
        return None
    # On the phase of a needed part, so that an approval is bound to the same files.
    own, phase, _ = scans[0]
    parameters = own.parameters if isinstance(own, Radiomics) else None
    return Part(Volume(label=label_of(json.loads(parameters or "{}"))), phase, needed=False)
