import pytest

from fedmarker.errors import LocalError
from fedmarker.tables.labels import binary_labels
from fedmarker.tables.source import TableSource
from fedmarker_client.home import SiteHome

TABLE = "Fall;Befund;Sex\n1;++;W\n2;kein Nachweis;m\n3; N.B. ;w\n4;pos;M\n"
SITE = """\
table: patients.csv
columns: {patient_id: Fall, pd1: Befund}
labels:
  pd1: {"++": positive, Kein Nachweis: negative, n.b.: null}
  sex: {w: female, m: male}
"""


@pytest.mark.parametrize("source", [lambda f: SiteHome(f).table(), lambda f: TableSource(path=f)])
def test_site_yaml_maps_columns_and_labels(tmp_path, source):
    (tmp_path / "patients.csv").write_text(TABLE)
    (tmp_path / "site.yaml").write_text(SITE)
    table = source(tmp_path).read()
    labels = binary_labels(table, "pd1", positive="1", negative=None, at_least=None)
    assert labels.tolist() == [1, 0, -1, 1]
    assert table.texts("sex") == ["female", "male", "female", "male"]


def test_labels_for_a_column_that_is_not_there_are_refused(tmp_path):
    (tmp_path / "patients.csv").write_text(TABLE)
    (tmp_path / "site.yaml").write_text(SITE.replace("  sex:", "  sexx:"))
    with pytest.raises(LocalError, match="Did you mean 'Sex'"):
        TableSource(path=tmp_path).read()
