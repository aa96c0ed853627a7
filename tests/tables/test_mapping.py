import pytest

from fedmarker.errors import LocalError
from fedmarker.tables.labels import binary_labels
from fedmarker.tables.source import TableSource
from fedmarker_client.cohort import phases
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


def test_a_sites_folder_follows_the_table_that_site_yaml_names(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\nspreadsheet\n")
    (tmp_path / "joined.csv").write_text("patient_id,Image quality,image_portal\n1,good,ct/1\n")
    (tmp_path / "site.yaml").write_text("table: joined.csv")
    table = TableSource(path=tmp_path).read()
    assert (table.ids, phases(table)) == (("1",), ["portal"])
