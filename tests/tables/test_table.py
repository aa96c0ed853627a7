import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fedmarker.errors import LocalError
from fedmarker.tables import grid, rows
from fedmarker.tables.export import write_csv
from fedmarker.tables.source import TableSource
from tests.tables.files import read_column, read_text, write_workbook

CLEAN = "patient_id,size,sex\n00123,1.5,f\n0123,,m\n12E3,1234.25,\n"
SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": 'Cohort "A"; March,,\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "headers": CLEAN.replace("patient_id,size,sex", "Patient ID,SIZE,Sex"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "words for missing": CLEAN.replace(",,", ",N/A,").replace("25,", "25,Unknown"),
    "short row": CLEAN.replace("25,", "25"),
}


def assert_is_clean(table):
    assert table.ids == ("00123", "0123", "12E3")
    assert [name.lower() for name in table.columns[1:]] == ["size", "sex"]
    assert (table.kind("size"), table.kind("sex")) == ("number", "text")
    assert_array_equal(table.numbers(" Size"), [1.5, np.nan, 1234.25])
    assert table.texts("sex") == ["f", "m", None]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    assert_is_clean(read_text(tmp_path, SAVED[form]))


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    cells = [[], [None, "Cohort"], [None, "patient_id", "size", "sex"], [None, "00123", 1.5, "f"]]
    cells += [[], [None, "0123", None, "m"], [None, "12E3", "1234,25"]]
    path = write_workbook(tmp_path / "t.xlsx", empty=[], notes=[["Read me"]], cohort=cells)
    table = TableSource(path=path).read()
    assert_is_clean(table)
    assert table.row_number(1) == 6


def test_a_workbooks_numbers_stay_what_they_are(tmp_path):
    cells = [["patient_id", "x"], [17, 1.234], [202401010001, "2,5"]]
    table = TableSource(path=write_workbook(tmp_path / "t.xlsx", a=cells)).read()
    assert table.ids == ("17", "202401010001")
    assert table.numbers("x").tolist() == [1.234, 2.5]


def test_a_merged_cell_counts_for_each_of_its_patients(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", a=[[], ["patient_id", "x"], [1, "yes"], [2], [3]])
    workbook = openpyxl.load_workbook(path)
    workbook["a"].merge_cells("B3:B4")
    workbook.save(path)
    assert TableSource(path=path).read().texts("x") == ["yes", "yes", None]


def test_of_several_sheets_of_patients_none_is_guessed(tmp_path):
    a, b = [["patient_id"], ["a"]], [["patient_id"], ["b"]]
    with pytest.raises(LocalError, match="'old', 'new'"):
        TableSource(path=write_workbook(tmp_path / "1.xlsx", old=a, new=b)).read()
    path = write_workbook(tmp_path / "2.xlsx", old=a, Patients=b)
    assert TableSource(path=path).read().ids == ("b",)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2"], [1.234, 2]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["1 234,5", "\u22122", "45 %", "1,5E-3"], [1234.5, -2, 45, 0.0015]),
        (["inf", "-Inf", "1e999", "#DIV/0!", "-", "1e13"], [np.nan] * 5 + [1e13]),
    ],
)
def test_numbers(tmp_path, cells, expected):
    assert_array_equal(read_column(tmp_path, cells).numbers("x"), expected)


def test_another_column_settles_the_decimal_mark(tmp_path):
    assert read_text(tmp_path, "patient_id;x;y\na;1,234;0,5\n").numbers("x").tolist() == [1.234]


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("patient_id,x\na,1\n\na ,2\n", "duplicate_patient", "row 4.*'a' is also in row 2"),
        ("patient_id,x\n,1\n", "missing_id", "row 2"),
        ("patient_id,x\na,1\nb,2\nc,3o\n", "not_a_number", "row 4, column 'x': '3o'"),
        ("patient_id,x\na,1\nb,1_2\n", "not_a_number", "'1_2'"),
        ("patient_id;x\na;1,234\n", "ambiguous_number", "row 2.*'1,234'"),
        ("patient_id,x\na,1,5\n", "row_too_long", "row 2"),
        ('patient_id,x\na,"1\nb,2\n', "unreadable_table", "row 2.*quotation"),
        ("patient_id,x,x\na,1,2\n", "duplicate_column", "'x'"),
        ("patient_id,xx\na,1\n", "missing_column", "Did you mean 'xx'"),
        ("id,x\na,1\n", "missing_column", "'patient_id'"),
        ("patient_id,x\n", "empty_table", "no patients"),
        ("", "missing_column", "no header"),
    ],
)
def test_a_fault_is_named(tmp_path, text, code, said):
    with pytest.raises(LocalError, match=f"patients.csv.*{said}") as error:
        read_text(tmp_path, text).kind("x")
    assert error.value.code == code


def test_other_encodings_are_refused_only_where_they_matter(tmp_path):
    table = read_text(tmp_path, "patient_id,x,note\na,1,größer\n", encoding="cp1252")
    assert table.numbers("x").tolist() == [1]
    with pytest.raises(LocalError, match="CSV UTF-8"):
        table.texts("note")
    with pytest.raises(LocalError, match="CSV UTF-8"):
        read_text(tmp_path, CLEAN, encoding="utf-16")


def test_a_broken_workbook_is_refused(tmp_path):
    (tmp_path / "t.xlsx").write_text(CLEAN)
    with pytest.raises(LocalError, match="Cannot read"):
        TableSource(path=tmp_path / "t.xlsx").read()


@pytest.mark.parametrize(
    ("module", "limit"), [(grid, "MAX_ROWS"), (grid, "MAX_COLUMNS"), (rows, "MAX_CSV_MB")]
)
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(LocalError) as error:
        read_text(tmp_path, CLEAN)
    assert error.value.code == "table_too_large"


def test_find_take_and_files(tmp_path):
    table = read_text(tmp_path, "patient_id,Image ,none\na,ct\\a.nii,\nb,,\nc,/ct/c.nii,NA\n")
    assert (table.find(" image"), table.find("mask")) == ("Image", None)
    assert table.kind("none") == "empty"
    assert table.files("image") == [tmp_path / "ct" / "a.nii", None, tmp_path / "/ct/c.nii"]
    taken = table.take([2, 0]).take([1])
    assert (len(taken), taken.ids, taken.row_number(0)) == (1, ("a",), 2)


def test_a_changed_file_is_read_again(tmp_path):
    assert read_column(tmp_path, [1]).numbers("x").tolist() == [1]
    assert read_column(tmp_path, [2]).numbers("x").tolist() == [2]


@pytest.mark.parametrize("name", ["heart", "egfr", "tcga-brca"])
def test_real_tables_equal_pandas(data, name):
    path = data / name / "patients.csv"
    table = TableSource(path=path).read()
    expected = pd.read_csv(path).select_dtypes("number")
    assert len(expected.columns) > 10
    for column in expected:
        assert_array_equal(table.numbers(column), expected[column])


@given(st.lists(st.none() | st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_written_floats_come_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("written") / "t.csv"
    write_csv(path, ["patient_id", "x"], enumerate(values))
    assert_array_equal(TableSource(path=path).read().numbers("x"), np.array(values, dtype=float))


def test_written_text_is_never_a_formula(tmp_path):
    cells = ["=1+1", " @a", "-b", "+c", "d,e", np.float64(-0.1), -2, None]
    write_csv(tmp_path / "t.csv", ["=x"], [cells])
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=x", "'=1+1,' @a,'-b,'+c,\"d,e\",-0.1,-2,"]


def test_numbers_after_kind_are_the_rows_own_and_the_callers_to_change(tmp_path):
    table = read_column(tmp_path, ["1", "NA", "3"])
    assert table.kind("x") == "number"
    assert_array_equal(table.take([2, 0]).numbers("x"), [3, 1])
    table.numbers("x")[:] = 0
    assert_array_equal(table.numbers("x"), [1, np.nan, 3])
