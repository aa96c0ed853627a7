import pytest

from tests.export.exports import series, volume


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/ct.nii.gz", "{}/tumour.nii.gz"),
        ("{}/ct.nii.gz", "masks_v2/{}.nii.gz"),
        ("imagesTr/{}_0000.nii.gz", "labelsTr/{}.nii.gz"),
        ("2020/scan {} a.mha", "2020/scan {} b.nrrd"),
        ("{}_label_study_image.nii", "deep/er/{}-x.nii"),
    ],
)
def test_layouts(hospital, image, mask):
    ids = ["P1", "P10", "P1_2", "LIDC-IDRI-0001", "00123", "0123"]
    for patient in ids:
        volume(hospital.export / image.format(patient))
        volume(hospital.export / mask.format(patient), 255)
    hospital.lists(*ids)
    hospital.init()
    assert [hospital.files(p) for p in ids] == [(image.format(p), mask.format(p), "") for p in ids]
    assert hospital.to_fix == "Nothing to fix.\n"


def test_a_number_in_a_name_does_not_move_a_file_to_another_patient(hospital):
    volume(hospital.export / "1/ct.nii")
    volume(hospital.export / "7/mask_1.nii", 1)
    volume(hospital.export / "002/ct.nii")
    hospital.lists("1", "2")
    hospital.init()
    assert hospital.files("1") == ("1/ct.nii", "", "")
    assert "mask_1.nii names several patients: 1, 7" in hospital.to_fix
    assert "2: Not found in the export. The export has '002'" in hospital.to_fix


def test_scan_of_few_grey_levels_is_no_mask(hospital):
    volume(hospital.export / "A/a.nii", low=0, high=30)
    volume(hospital.export / "A/b.nii", 1, 4)
    hospital.lists("A")
    hospital.init()
    assert hospital.files("A") == ("A/a.nii", "A/b.nii", "")
    assert hospital.to_fix.endswith("--roi:\n    1\n    4\n")
    assert hospital.init("--roi", "4")["A"]["roi"] == "4"


def test_roi_by_segment_or_file_name(hospital):
    for patient in "ABCD":
        volume(hospital.export / patient / "ct.nrrd")
    segments = {"Segment0_Name": "Lung", "Segment1_Name": "GTV", "Segment1_Layer": "0"}
    volume(hospital.export / "A/s.seg.nrrd", 1, 2, Segment1_LabelValue="2", **segments)
    for name in ("B/mask_gtv", "B/mask_gtv_node", "B/mask_lung", "C/mask", "D/lung_mask"):
        volume(hospital.export / f"{name}.nii", 1)
    hospital.lists(*"ABCD")
    hospital.init("--roi", "GTV")
    expected = [("A/s.seg.nrrd", "GTV"), ("B/mask_gtv.nii", ""), ("C/mask.nii", ""), ("", "")]
    assert [hospital.files(patient)[1:] for patient in "ABCD"] == expected
    assert hospital.case("A").box[1] == slice(5, 8)


def test_mask_beside_dicom(hospital):
    for patient, folder in (("A", "first"), ("B", "second")):
        series(hospital.export / folder / "ct", patient, hu=3)
    volume(hospital.export / "first/drawn/tumour.nii.gz", 1)
    volume(hospital.export / "masks/B.nii.gz", 1)
    hospital.lists("A", "B")
    hospital.init()
    assert hospital.files("A") == ("first/ct", "first/drawn/tumour.nii.gz", "")
    assert hospital.files("B") == ("second/ct", "masks/B.nii.gz", "")
    assert hospital.reads("A") == (3, 18)


def test_phases_by_file_name(hospital):
    for patient in "AB":
        for phase in ("art", "ven"):
            volume(hospital.export / f"{patient}_{phase}.nii")
    for name in ("A_art_mask", "A_ven_mask", "B_mask"):
        volume(hospital.export / f"{name}.nii", 1)
    hospital.lists("A", "B")
    hospital.init("--phase", "venous=ven", "--phase", "arterial=art")
    assert hospital.files("A") == ("A_ven.nii", "A_ven_mask.nii", "")
    assert hospital.files("A", "_arterial") == ("A_art.nii", "A_art_mask.nii", "")
    assert hospital.files("B", "_arterial") == ("B_art.nii", "B_mask.nii", "")
    assert hospital.to_fix == "Nothing to fix.\n"
