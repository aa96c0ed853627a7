import json
import shutil

import openpyxl
import pytest

from fedmarker.errors import FedmarkerError
from fedmarker.tables.source import find_sites
from fedmarker_client.home import SiteHome
from fedmarker_client.setup import set_up_site
from tests.export.exports import rtstruct, series
from tests.support import fedmarker


@pytest.fixture(autouse=True)
def export(hospital):
    for patient in ("007", "B", "C"):
        rtstruct(hospital.export / f"{patient}.rs", series(hospital.export / patient, patient))
    hospital.lists("007", "B", "C")


def test_values_keep_their_meaning(hospital):
    hospital.spreadsheet.write_text(
        "\ufeffCohort 2020\n\nAge; MRN ;dose;T;PD-L1;Image;note\n"
        '61;007;-1,5;1,250;+ve;yes;Müller, "x"\n\n62; B ;2,25;2,500;-;no;=HYPERLINK(1)\n'
    )
    hospital.init("--id-column", "mrn")
    table = SiteHome(hospital.site).table().read()
    assert table.ids == ("007", "B")
    assert (list(table.numbers("dose")), list(table.numbers("T"))) == ([-1.5, 2.25], [1.25, 2.5])
    assert (table.cells("PD-L1"), table.cells("table_image")) == (["+ve", "-"], ["yes", "no"])
    assert table.cells("note") == ['Müller, "x"', "'=HYPERLINK(1)"]
    before = hospital.table.read_bytes()
    hospital.init()
    assert hospital.table.read_bytes() == before


def test_workbook(hospital):
    book = openpyxl.Workbook()
    for row in (["Patient ID", "dose", "dose"], ["007", -1.234, 1], ["B", 2, 2]):
        book.active.append(row)
    hospital.spreadsheet = hospital.spreadsheet.with_suffix(".xlsx")
    book.save(hospital.spreadsheet)
    hospital.init()
    hospital.init()
    lines = hospital.table.read_text().splitlines()
    assert lines[0] == "patient_id,image,mask,roi,dose,dose"
    assert lines[1].endswith("007.rs,GTV,-1.2340,1")


def test_edits_survive_and_the_rest_follows_the_spreadsheet(hospital):
    hospital.spreadsheet.write_text("patient_id,age,name\n007,1,x\nB,2,y\nC,3,z\nD,4,w\nE,5,v\n")
    rows = hospital.init()
    del rows["C"]
    hospital.save({p: {c: row[c] for c in row if c != "name"} for p, row in rows.items()})
    hospital.edit("007", age="70", roi="Other", mine="note")
    hospital.edit("B", mask="")
    hospital.edit("E", mine="keep")
    hospital.spreadsheet.write_text(
        "patient_id,age,name,sex\n007,11,x,f\nB,22,y,m\nC,3,z,f\nF,6,u,m\n"
    )
    for _ in range(2):
        rows = hospital.init()
        assert {p: (row["age"], row["sex"], row["mine"]) for p, row in rows.items()} == {
            "007": ("70", "f", "note"),
            "B": ("22", "m", ""),
            "E": ("5", "", "keep"),
            "F": ("6", "m", ""),
        }
        assert "name" not in rows["B"]
        assert (rows["007"]["roi"], rows["B"]["mask"]) == ("Other", "")
        assert "keeps your '70', but the spreadsheet now has '11'" in hospital.to_fix
        assert "you deleted their rows: C." in hospital.to_fix
    hospital.edit("C")
    assert hospital.init()["C"]["age"] == "3"


def test_id_corrected_in_either_table_finds_its_scans(hospital):
    hospital.lists("7", "b")
    rows = hospital.init()
    rows["b"]["patient_id"] = "B"
    hospital.save(rows)
    hospital.lists("007", "b")
    assert set(hospital.init()) == {"007", "B"}
    assert [hospital.files(p)[1] for p in ("007", "B")] == ["007.rs", "B.rs"]


def test_second_delivery_keeps_the_first(hospital, tmp_path):
    later = tmp_path / "later"
    later.mkdir()
    for name in ("C", "C.rs"):
        shutil.move(hospital.export / name, later)
    first = hospital.init()
    hospital.export = later
    assert hospital.init()["B"] == first["B"]
    assert hospital.files("C") == ("C", "C.rs", "GTV")


def test_spreadsheet_named_patients_csv_is_never_overwritten(hospital):
    hospital.site.mkdir(parents=True)
    hospital.spreadsheet = hospital.spreadsheet.rename(hospital.table)
    before = hospital.table.read_bytes()
    for _ in range(2):
        hospital.init()
        assert hospital.table.read_bytes() == before
        assert hospital.reads("B") == (0, 18)


def test_unreadable_edits_are_left_alone(hospital):
    hospital.init()
    edited = hospital.table.read_bytes().replace(b",60", ",é".encode("cp1252"))
    hospital.table.write_bytes(edited)
    with pytest.raises(FedmarkerError, match="not UTF-8"):
        hospital.init()
    hospital.spreadsheet = hospital.table
    with pytest.raises(FedmarkerError, match="Give --table the spreadsheet"):
        hospital.init()
    assert hospital.table.read_bytes() == edited


def test_folder_serves_join_and_keeps_its_settings(hospital):
    hospital.spreadsheet.write_text("MRN,Alter\nB,60\n")
    hospital.site.mkdir(parents=True)
    home = SiteHome(hospital.site)
    home.settings_file.write_text("table: x\ndevice: cpu\ncolumns: {patient_id: MRN, age: Alter}")
    hospital.init()
    hospital.init()
    assert set_up_site(home, name="north", table=None).device == "cpu"
    assert find_sites(hospital.site.parent)["north"].read().cells("age") == ["60"]


def test_folder_that_holds_its_export_can_move(hospital, tmp_path):
    hospital.site.mkdir(parents=True)
    rtstruct(hospital.export / "F.rs", series(hospital.export, "F", hu=4))
    hospital.export = hospital.export.rename(hospital.site / "export")
    hospital.lists("B", "F")
    hospital.init()
    hospital.site = hospital.site.rename(tmp_path / "moved")
    assert [hospital.reads(patient) for patient in "BF"] == [(0, 18), (4, 18)]


@pytest.mark.slow
def test_folder_serves_simulate(hospital, tmp_path):
    ids = [f"P{number}" for number in range(20)]
    for number, patient in enumerate(ids):
        scan = series(hospital.export / "flat", patient, hu=number + 100 * (number % 2))
        rtstruct(hospital.export / "flat" / patient, scan)
    hospital.spreadsheet.write_text("id;y\n" + "".join(f"{p};{n % 2}\n" for n, p in enumerate(ids)))
    arguments = ("--table", "clinical.csv", "--id-column", "id", "--dir", "sites/north")
    fedmarker("site", "init", hospital.export.name, *arguments, cwd=tmp_path)
    (tmp_path / "study.yaml").write_text(
        "name: s\nsites: {train: [north]}\noutcome: {column: y, positive: 1}\n"
        "validation: {folds: 2}\nmodels: {m: {inputs: {radiomics: original}, harmonize: none}}\n"
    )
    fedmarker("simulate", "study.yaml", "--data", "sites", "--out", "run", cwd=tmp_path)
    scores = json.loads((tmp_path / "run/results.json").read_text())["models"]["m"]["cv"]
    assert (scores["n"], scores["auc"]) == (20, 1)


def test_without_an_export_the_table_is_used_in_place(hospital):
    fedmarker("site", "init", "--table", hospital.spreadsheet, "--dir", hospital.site)
    assert SiteHome(hospital.site).table().path == hospital.spreadsheet
    assert not hospital.table.exists()
