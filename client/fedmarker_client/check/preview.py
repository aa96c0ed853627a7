"""What the report shows of a usable case. It is cached and purged with the features."""

from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from pydantic import BaseModel, ValidationError

from fedmarker.features.sets import ENGINE_VERSION
from fedmarker.files import write_atomically
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case
from fedmarker_client.check.overlay import draw_overlay
from fedmarker_client.check.protocol import Protocol, read_protocol

_FINGERPRINT = f"preview-1-{ENGINE_VERSION}"
"""Raise its own number whenever a preview changes."""


class Preview(BaseModel):
    overlay: str
    """A JPEG, in base64."""
    volume_ml: float
    mean_hu: float
    pixel_mm: float
    protocol: Protocol
    finite: bool
    """Whether the whole scan is. A network's crop reaches further than the features do."""


def preview_case(files: CaseFiles, cache: Path) -> Preview:
    entry = cache / "cases" / _FINGERPRINT / files.digest()
    with suppress(FileNotFoundError, ValidationError):
        return Preview.model_validate_json(entry.read_bytes())
    case = read_case(files)
    scan, spacing = sitk.GetArrayViewFromImage(case.image), case.image.GetSpacing()
    preview = Preview(
        overlay=b64encode(draw_overlay(case)).decode(),
        volume_ml=case.roi.sum() * np.prod(spacing) / 1000,
        mean_hu=scan[case.box][case.roi].mean(dtype=np.float64),
        pixel_mm=max(spacing[:2]),
        protocol=read_protocol(files, case.image),
        finite=all(np.isfinite(plane).all() for plane in scan),
    )
    write_atomically(entry, preview.model_dump_json().encode(), private=True)
    return preview
