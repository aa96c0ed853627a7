from pathlib import Path

import pydicom
import pytest
from pydicom import uid

from fedmarker.imaging.dicom import headers
from fedmarker.imaging.dicom.headers import read_header
from tests.export.exports import item, series


def test_first_bytes_say_what_pydicom_says(data, monkeypatch):
    samples = Path(pydicom.__file__).with_name("data").rglob("*")
    files = [*data.rglob("*.dcm"), *filter(Path.is_file, samples)]
    quick = list(map(read_header, files))
    assert sum(headers._first_fields(file.read_bytes()) is not None for file in files) > 100
    monkeypatch.setattr(headers, "_first_fields", lambda block: None)
    assert quick == list(map(read_header, files))


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
    ],
)
@pytest.mark.parametrize("padding", [0, *range(7300, 7800, 46), 20_000])
def test_header_of_any_length_and_syntax(tmp_path, syntax, padding):
    more = {"ReferencedStudySequence": [item(TextValue="x" * padding)], "RescaleSlope": 2.5}
    series(
        tmp_path,
        "0é1",
        "Thorax ü",
        slices=1,
        syntax=syntax,
        SpecificCharacterSet="ISO_IR 192",
        **more,
    )
    header = read_header(next(tmp_path.iterdir()))
    assert (header.patient_id, header.description) == ("0é1", "Thorax ü")
    assert [(each.shape, each.slope) for each in header.slices] == [((12, 12), 2.5)]
