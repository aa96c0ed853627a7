import pytest

from fedmarker.errors import LocalError
from fedmarker.tables.source import find_sites
from tests.tables.files import read_text, write_workbook


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def test_a_site_column_splits_a_table_and_other_sites_faults_do_not_matter(tmp_path):
    text = "patient_id,Site,x\n1,A,1\n1,b,2\n2, a ,3\n7,c,x,y\n7,c,4\n,c,5\n"
    path = write(tmp_path / "patients.csv", text)
    for data in (path, tmp_path):
        sites = find_sites(data)
        assert list(sites) == ["A", "b", "c"]
        assert sites["A"].read().numbers("x").tolist() == [1, 3]
        assert sites["b"].read().ids == ("1",)
        with pytest.raises(LocalError, match="row 5"):
            sites["c"].read()


def test_a_sites_name_is_one_however_its_accents_are_encoded(tmp_path):
    table = read_text(tmp_path, "patient_id,site\n1,Zürich\n2,Zu\u0308rich\n", site="zürich")
    assert table.ids == ("1", "2")


def test_a_table_without_sites_has_the_key_none(tmp_path):
    sites = find_sites(write(tmp_path / "cohort.csv", "patient_id\na\n"))
    assert list(sites) == [None]
    assert sites[None].read().ids == ("a",)


def test_a_folder_per_site_with_its_own_column_names(tmp_path):
    write(tmp_path / "a" / "patients.csv", "Nr;Alter;age\n1;60;old\n")
    write(tmp_path / "a" / "site.yaml", "min_cell: 5\ncolumns: {patient_id: nr, age: Alter}\n")
    write(tmp_path / "b" / "notes.txt", "")
    write_workbook(tmp_path / "b" / "patients.xlsx", s=[["patient_id", "age"], [1, 70]])
    write(tmp_path / "broken" / "patients.csv", "")
    write(tmp_path / "broken" / "site.yaml", "columns: [")
    write(tmp_path / "scans" / "ct.nii", "")
    sites = find_sites(tmp_path)
    assert list(sites) == ["a", "b", "broken"]
    assert sites["a"].read().columns == ("patient_id", "age")
    assert [sites[name].read().numbers("age")[0] for name in "ab"] == [60, 70]
    with pytest.raises(LocalError, match=r"site\.yaml"):
        sites["broken"].read()


def test_a_patient_of_no_site_is_not_dropped_silently(tmp_path):
    with pytest.raises(LocalError, match=r"row 3.*site is empty"):
        read_text(tmp_path, "patient_id,site\n1,a\n2,\n", site="a")


def test_an_unknown_site_lists_the_known(tmp_path):
    with pytest.raises(LocalError, match="Its sites are: a, b"):
        read_text(tmp_path, "patient_id,site\n1,a\n2,b\n", site="c")


def test_no_table_and_two_tables_are_refused(tmp_path):
    for data in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(LocalError) as error:
            find_sites(data)
        assert error.value.code == "missing_table"
    write(tmp_path / "patients.csv", "")
    write(tmp_path / "patients.xlsx", "")
    with pytest.raises(LocalError, match="Move one"):
        find_sites(tmp_path)
