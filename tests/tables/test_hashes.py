import hashlib
import json

import pytest

from fedmarker.errors import LocalError
from fedmarker.tables import hashes
from fedmarker.tables.hashes import RowHashes
from fedmarker.tables.source import TableSource
from tests.tables.files import read_column, read_text

TEXT = 'patient_id,site,a,b,c\n1,x, 1.5 ,"say ""no""",é\n2,y,,a\\b,"two\nlines"\n3,x,7,[1],]\n'


def check(table, columns, more=(None,)):
    found, cells = RowHashes(table, columns), [table.cells(name) for name in columns]
    for row in range(len(table)):
        record = json.dumps([[column[row] for column in cells], *more])
        assert found.finish(row, more) == hashlib.sha256(record.encode()).hexdigest()


@pytest.mark.parametrize("block", [1, 2, 32])
@pytest.mark.parametrize("columns", ["", "a", "cab"])
def test_a_hash_is_that_of_the_rows_json(tmp_path, monkeypatch, block, columns):
    monkeypatch.setattr(hashes, "_BLOCK_COLUMNS", block)
    table = read_text(tmp_path, TEXT)
    for more in [(None,), ("scan", None), ()]:
        check(table, list(columns), more)


def test_each_character_is_escaped_as_json_does(tmp_path):
    marks = [chr(code).replace('"', '""') for code in (*range(1, 300), 0x2028, 0x1F600)]
    check(read_column(tmp_path, [f'"a{mark}b"' for mark in marks]), ["x"])


def test_hashes_follow_the_rows_columns_mapping_and_file(tmp_path):
    check(read_text(tmp_path, TEXT), ["a", "b"])
    for options in [
        {"labels": {"a": {"7": "8"}}},
        {"labels": {"a": {"7": "9"}}},
        {"columns": {"a": "c"}},
        {"site": "x"},
        {"site": "y"},
        {},
    ]:
        table = TableSource(path=tmp_path / "patients.csv", **options).read()
        check(table, ["a", "b"])
    check(table, ["b", "a"])
    check(table.take([2, 1, 0]), ["b", "a"])
    check(read_text(tmp_path, TEXT.replace("7", "70")), ["b", "a"])


def test_an_unreadable_cell_is_refused_every_time(tmp_path):
    table = read_text(tmp_path, TEXT, encoding="latin-1")
    for _ in range(2):
        with pytest.raises(LocalError, match="not UTF-8"):
            RowHashes(table, ["c"])
