import os
import shutil

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import FedmarkerError
from tests.export.exports import rtstruct, save, series, volume


def test_nested_export_gives_folders(hospital):
    for patient, folder in (("A", "x/1"), ("B", "y")):
        scan = series(hospital.export / folder / "ct", patient, hu=7)
        rtstruct(hospital.export / folder / "rs", scan)
    (hospital.export / "y/ct/Thumbs.db").write_text("pictures")
    (hospital.export / "y/loop").symlink_to(hospital.export)
    hospital.lists("B", "A")
    assert list(hospital.init()["A"]) == ["patient_id", "image", "mask", "roi", "age"]
    assert hospital.files("A") == ("x/1/ct", "x/1/rs", "GTV")
    assert hospital.files("B") == ("y/ct", "y/rs", "GTV")
    assert hospital.reads("B") == (7, 18)
    assert hospital.to_fix == "Nothing to fix.\n"
    assert "2 of 2 patients" in hospital.output


def test_flat_export_is_sorted_by_headers_and_only_read(hospital):
    flat, values = hospital.export, {"00123": 1, "0123": 2, "12E3": 3}
    for patient, hu in values.items():
        series(flat, patient, "Scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
        series(flat, patient, "Monitoring", slices=1)
        series(flat, patient, "Bone", hu=99)
        rtstruct(flat / f"S{hu}", series(flat, patient, hu=hu))
        save(flat / f"D{hu}", PatientID=patient, Modality="SR")
        save(flat / f"P{hu}", PatientID=patient, Modality="RTPLAN")

    def state():
        return {path: path.stat().st_ctime_ns for path in (flat, *flat.rglob("*"))}

    before = state()
    hospital.lists(*values)
    hospital.init()
    for patient, hu in values.items():
        image, mask, _ = hospital.files(patient)
        assert (image.startswith("series/"), mask) == (True, f"S{hu}")
        assert len((hospital.site / image).read_text().splitlines()) == 4
        assert hospital.reads(patient) == (hu, 18)
    assert state() == before


def test_doubt_between_series_is_settled_by_pasting(hospital):
    series(hospital.export, "A", "Soft", hu=1)
    series(hospital.export, "A", "Sharp", hu=2)
    volume(hospital.export / "A.nii.gz", 1)
    hospital.lists("A")
    hospital.init()
    assert hospital.files("A") == ("", "A.nii.gz", "")
    assert "0 of 1 patients" in hospital.output
    hospital.edit("A", image=hospital.candidate("series Sharp"))
    hospital.init()
    assert hospital.reads("A") == (2, 18)
    assert hospital.to_fix == "Nothing to fix.\n"


def test_choosing_a_mask_settles_its_series_and_roi(hospital):
    for hu in (1, 2):
        scan = series(hospital.export / f"ct{hu}", "A", hu=hu)
        rtstruct(hospital.export / f"rs{hu}", scan, f"Lesion {hu}")
    hospital.lists("A")
    hospital.init()
    assert hospital.files("A") == ("", "", "")
    hospital.edit("A", mask=hospital.candidate("Lesion 2"))
    for _ in range(2):
        hospital.init()
        assert hospital.files("A") == ("ct2", "rs2", "Lesion 2")


def test_roi_is_chosen_by_name_and_never_replaced_by_another(hospital):
    drawn = {"A": ("Lung", "gtv"), "B": ("Lung", "GTV-1"), "C": ("Lung",), "D": ("=1+1",)}
    for patient, names in drawn.items():
        rtstruct(
            hospital.export / f"{patient}.rs", series(hospital.export / patient, patient), *names
        )
    hospital.lists(*drawn)
    assert [row["roi"] for row in hospital.init().values()] == ["", "", "Lung", "1"]
    for options in (["--roi", "GTV"], []):
        hospital.init(*options)
        assert hospital.files("A") == ("A", "A.rs", "gtv")
        assert hospital.files("B") == ("B", "B.rs", "")
        assert hospital.files("C") == ("C", "", "")
        assert "B: The mask has no ROI 'GTV'" in hospital.to_fix
        assert "    GTV-1\n" in hospital.to_fix
    assert hospital.reads("A") == (0, 32)


def test_mask_of_an_absent_series_is_not_laid_on_another(hospital, tmp_path):
    series(hospital.export / "ct", "A")
    rtstruct(hospital.export / "rs", series(tmp_path / "lost", "A", FrameOfReferenceUID="1.2.3"))
    hospital.lists("A")
    hospital.init()
    assert hospital.files("A") == ("", "rs", "GTV")
    assert "a series that the export lacks" in hospital.to_fix


def test_phases(hospital):
    for patient in "ABC":
        arterial = series(hospital.export, patient, "ART 1.0", hu=1)
        if patient != "C":
            venous = series(hospital.export, patient, "Portal phase", hu=2)
            rtstruct(hospital.export / f"{patient}v", venous)
        if patient != "A":
            rtstruct(hospital.export / f"{patient}a", arterial)
    hospital.lists(*"ABC")
    hospital.init("--phase", "arterial=art", "--phase", "venous=venous|portal")
    hospital.edit("B", mask=str(hospital.export / "Bv"))
    assert [hospital.reads(patient)[0] for patient in "ABC"] == [2, 1, 1]
    hospital.init()
    assert [hospital.reads(patient)[0] for patient in "ABC"] == [2, 2, 1]
    assert [hospital.reads(patient, "arterial")[0] for patient in "ABC"] == [1, 1, 1]
    assert [hospital.reads(patient, "venous")[0] for patient in "AB"] == [2, 2]
    assert [hospital.files(p, "_arterial")[1] for p in "ABC"] == ["Av", "Ba", "Ca"]
    assert hospital.files("C", "_venous") == ("", "", "")
    assert hospital.to_fix.startswith("C: No scan matches 'venous|portal'.")


def test_unmatched_ids_are_listed_both_ways(hospital):
    for number, patient in enumerate(["00123", "12E3", "x-7", "other", ""]):
        rtstruct(hospital.export / f"rs{number}", series(hospital.export / str(number), patient))
    hospital.lists("123", "12000", "X7", "lonely")
    assert not any(row["image"] for row in hospital.init().values())
    lines = dict(line.partition(": ")[::2] for line in hospital.to_fix.splitlines())
    for ours, theirs in (("123", "00123"), ("12000", "12E3"), ("X7", "x-7")):
        assert f"The export has {theirs!r}" in lines[ours]
        assert f"The spreadsheet has {ours!r}" in lines[theirs]
    assert lines["lonely"].startswith("Not found in the export. Correct")
    assert lines["other"].startswith("In the export, but not in the spreadsheet. Correct")
    assert "rs4 has no PatientID" in hospital.to_fix


def test_damaged_files_and_odd_names_stop_nobody(hospital):
    scan = series(hospital.export / os.fsdecode(b"M\xfcller"), "A", "\x1b[2J", hu=5)
    rtstruct(hospital.export / "rs", scan)
    shutil.copy(hospital.export / "rs", hospital.export / "rs copy")
    (hospital.export / "more.zip").write_bytes(b"PK")
    (hospital.export / "B.nii.gz").write_bytes(b"cut")
    os.mkfifo(hospital.export / "pipe")
    hospital.lists("A", "B")
    hospital.init()
    assert hospital.reads("A") == (5, 18)
    assert "B.nii.gz is damaged" in hospital.to_fix
    assert "more.zip" in hospital.to_fix


def test_refusals(hospital):
    hospital.lists("A")
    with pytest.raises(FedmarkerError, match="is not a folder"):
        hospital.init()
    hospital.export.mkdir()
    with pytest.raises(FedmarkerError, match="holds no DICOM"):
        hospital.init()
    with pytest.raises(FedmarkerError, match="NAME=PATTERN"):
        hospital.init("--phase", "venous")
    with pytest.raises(FedmarkerError, match="--id-column"):
        hospital.init("--id-column", "MRN")
    assert not hospital.site.exists()
    hospital.site = hospital.export / "site"
    with pytest.raises(FedmarkerError, match="only read"):
        hospital.init()


def test_sarcoma(hospital, data):
    hospital.export = data / "sarcoma"
    hospital.lists("STS_002", "STS_019")
    hospital.init()
    nifti = "nifti/STS_019/CT_"
    assert hospital.files("STS_019") == (f"{nifti}image.nii.gz", f"{nifti}mask.nii.gz", "")
    assert hospital.files("STS_002") == ("", "", "")
    hospital.edit("STS_002", mask=hospital.candidate("RS.dcm"))
    hospital.init()
    dicom = "dicom/STS_002/CT/"
    assert hospital.files("STS_002") == (f"{dicom}image", f"{dicom}mask/RS.dcm", "GTV_Mass_CT")
    twin = sitk.ReadImage(data / "sarcoma/nifti/STS_002/CT_image.nii.gz")
    assert np.array_equal(*map(sitk.GetArrayFromImage, (hospital.case("STS_002").image, twin)))


def test_ibsi(hospital, data):
    hospital.export = data / "ibsi-ct-phantom"
    hospital.lists("1")
    hospital.init()
    assert hospital.files("1") == ("dicom/image", "dicom/mask/DCM_RS_00060.dcm", "GTV-1")
    assert hospital.case("1").roi.sum() == pytest.approx(125_256, rel=0.01)
    assert "phantom.nii.gz names no patient" in hospital.to_fix


def test_seg(hospital, data):
    shutil.copytree(data / "dicom-seg", hospital.export, ignore=shutil.ignore_patterns("*.nrrd"))
    hospital.lists("99000")
    hospital.init("--roi", "liver")
    assert hospital.files("99000") == ("ct-3slice", "liver.dcm", "Liver")
    assert hospital.case("99000").roi.sum() == 107_098
