"""Write the site check's reference values: `python -m tests.check.references`."""

import io
import json
import tempfile
from importlib.resources import files
from pathlib import Path

import pydicom
import SimpleITK as sitk  # noqa: N813
from PIL import Image
from pydicom import uid
from pydicom.encaps import generate_frames

from fedmarker_client.check.samples import pattern, phantom
from tests.features.oracle import pyradiomics


def encode(syntax):
    if syntax == uid.JPEG2000Lossless:
        Image.fromarray(pattern()).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
        return stream.getvalue()
    if syntax == uid.JPEGLosslessSV1:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "slice.dcm")
            sitk.WriteImage(sitk.GetImageFromArray(pattern()), path, True, compressor="JPEG")
            file = pydicom.dcmread(path)
    else:
        file = pydicom.Dataset()
        file.set_pixel_data(pattern(), "MONOCHROME2", 16)
        file.compress(syntax)
    assert file.file_meta.TransferSyntaxUID == syntax
    return next(generate_frames(file.PixelData, number_of_frames=1))


if __name__ == "__main__":
    from fedmarker_client.check.machine import DECODERS

    references = {
        "encoded": {syntax: encode(syntax).hex() for syntax in DECODERS},
        "features": [float(f"{value:.9g}") for value in pyradiomics(*phantom()).values()],
    }
    files("fedmarker_client.check").joinpath("references.json").write_text(
        json.dumps(references) + "\n"
    )
