import pytest

from tests.export.exports import Hospital


@pytest.fixture
def hospital(tmp_path):
    return Hospital(tmp_path / "PACS export", tmp_path / "clinical.csv", tmp_path / "sites/north")
