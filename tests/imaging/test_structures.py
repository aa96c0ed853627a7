"""RTSTRUCT, DICOM SEG and Slicer segmentations."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from pydicom import uid

from fedmarker.imaging.case import CaseFiles
from tests.imaging.dicom_files import (
    STEPS,
    outlines_of,
    rectangle,
    rtstruct,
    save,
    save_all,
    seg,
    series,
)
from tests.imaging.scans import SHAPE, mask_of, refusal, roi_voxels, scan_voxels, write_case

OUTER, INNER = rectangle(4, (2, 14), (3, 17)), rectangle(4, (5, 9), (6, 12))


def case_of(tmp_path, mask, roi=None, slices=None):
    folder = save_all(tmp_path / "export", slices or series())
    return CaseFiles(folder, save(tmp_path / "mask.dcm", mask), roi)


def other_roi():
    """It overlaps the L, and skips a slice."""
    roi = np.zeros(SHAPE, np.uint8)
    roi[[4, 5, 7, 8], 5:15, 2:7] = 1
    return roi


@pytest.mark.parametrize(
    ("outlines", "kind"),
    [
        ([OUTER, INNER], "CLOSED_PLANAR"),
        ([INNER[::-1], OUTER, OUTER], "CLOSED_PLANAR"),
        ([OUTER, INNER], "CLOSEDPLANAR_XOR"),
        ([np.concatenate([OUTER, OUTER[:1], INNER[:1], INNER[::-1]])], "CLOSED_PLANAR"),
    ],
    ids=["nested", "reversed and repeated", "xor", "keyhole"],
)
def test_a_ring_keeps_its_hole(tmp_path, outlines, kind):
    ring = np.zeros(SHAPE, np.uint8)
    ring[4, 2:14, 3:17], ring[4, 5:9, 6:12] = 1, 0
    assert np.array_equal(mask_of(case_of(tmp_path, rtstruct({"R": outlines}, kind=kind))), ring)


@pytest.mark.parametrize("seed", range(3))
def test_a_jagged_outline_holds_the_voxels_that_matplotlib_finds(tmp_path, seed):
    angles, radii = np.linspace(0, 6, 25), np.random.default_rng(seed).uniform(2, 8, 25)
    outline = np.column_stack([9 + radii * np.cos(angles), 8 + radii * np.sin(angles), [5] * 25])
    outline[:, :2] += 0.123
    inside = Polygon(outline[:, :2]).contains_points(np.argwhere(np.ones(SHAPE[1:]))[:, ::-1])
    mask = mask_of(case_of(tmp_path, rtstruct({"GTV": [outline]})))
    assert np.array_equal(mask[5].ravel(), inside) and mask.sum() == inside.sum()


def test_an_outline_may_run_round_the_whole_image(tmp_path):
    mask = mask_of(case_of(tmp_path, rtstruct({"Body": [rectangle(0, (-0.3, 18.3), (0, 20))]})))
    assert mask[0].all() and not mask[1:].any()


def test_many_rois_are_chosen_by_name(tmp_path):
    rois = {"Lung": outlines_of(other_roi()), "GTV 1": outlines_of(roi_voxels()), "Empty": []}
    files = case_of(tmp_path, rtstruct(rois))
    assert "'Lung' (90), 'GTV 1' (89)." in refusal(files, "several_labels")
    assert "'GTV 1'" in refusal(replace(files, roi="GTV"), "roi_not_found")
    for roi, expected in (("GTV 1", roi_voxels()), (" gtv 1", roi_voxels()), ("90", other_roi())):
        assert np.array_equal(mask_of(replace(files, roi=roi)), expected)


def test_contours_need_no_reference_and_fit_a_nifti_scan_too(tmp_path):
    files = case_of(tmp_path, rtstruct({"GTV": outlines_of(roi_voxels())}, frame=None))
    assert np.array_equal(mask_of(files), roi_voxels())
    assert np.array_equal(mask_of(replace(files, image=write_case(tmp_path).image)), roi_voxels())


@pytest.mark.parametrize("writer", ["rtstruct", "seg"])
@pytest.mark.parametrize(("parts", "first"), [(3, -1 / 3), (2, -1 / 4)])
def test_a_mask_from_a_thicker_reconstruction_leaves_no_stripes(tmp_path, writer, parts, first):
    thin = series(np.repeat(scan_voxels(), parts, 0), indices=first + np.arange(12 * parts) / parts)
    drawn = rtstruct({"GTV": outlines_of(roi_voxels())})
    mask = seg(series(), {"GTV": roi_voxels()}) if writer == "seg" else drawn
    expected = np.repeat(roi_voxels(), parts, 0)
    assert np.array_equal(mask_of(case_of(tmp_path, mask, slices=thin)), expected)


def test_contours_across_the_slices_are_refused(tmp_path):
    mask = rtstruct({"GTV": [OUTER]}, steps=STEPS[[0, 2, 1]])
    assert "cross" in refusal(case_of(tmp_path, mask), "mask_of_other_scan")


@pytest.mark.parametrize(
    ("writer", "span"),
    [("rtstruct", "z 36.0 to 42.0"), ("seg", "z 35.0 to 43.0"), ("nifti", "z 35.0 to 43.0")],
)
@pytest.mark.parametrize(
    ("kept", "scan"), [(np.s_[:5], "z 29.0 to 39.0"), (np.s_[9:], "z 47.0 to 53.0")]
)
def test_a_mask_outside_the_series_shows_both_extents(tmp_path, writer, span, kept, scan):
    slices, drawn = series(), rtstruct({"GTV": outlines_of(roi_voxels())})
    mask = seg(slices, {"GTV": roi_voxels()}) if writer == "seg" else drawn
    files = case_of(tmp_path, mask, slices=slices[kept])
    if writer == "nifti":
        files = replace(files, mask=write_case(tmp_path).mask)
    message = refusal(files, "mask_outside_scan")
    assert span in message and scan in message


@pytest.mark.parametrize("omit", [True, False])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL"])
def test_seg_frames_are_placed_by_position_and_segments_may_overlap(tmp_path, omit, order, kind):
    odd = np.s_[:, :17, :19]  # one-bit frames then start within a byte
    slices, rois = series(scan_voxels()[odd]), {"Mass": roi_voxels()[odd], "Node": other_roi()[odd]}
    mask = seg(slices, rois, kind, omit_empty_frames=omit)
    frames = mask.pixel_array[::order]
    mask.PerFrameFunctionalGroupsSequence = list(mask.PerFrameFunctionalGroupsSequence)[::order]
    packed = np.packbits(frames, bitorder="little") if kind == "BINARY" else frames
    mask.PixelData = packed.tobytes()
    files = case_of(tmp_path, mask, slices=slices)
    assert "'Mass' (1), 'Node' (2)" in refusal(files, "several_labels")
    for name, roi in rois.items():
        assert np.array_equal(mask_of(replace(files, roi=name)), roi)


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless]
)
def test_a_label_map_seg(tmp_path, syntax):
    slices, rois = series(), {"Mass": roi_voxels(), "Node": other_roi() & ~roi_voxels()}
    files = case_of(
        tmp_path, seg(slices, rois, "LABELMAP", transfer_syntax_uid=syntax), None, slices
    )
    for name, roi in rois.items():
        assert np.array_equal(mask_of(replace(files, roi=name)), roi)


def test_a_fractional_seg_is_cut_at_one_half(tmp_path):
    slices, shares = series(), np.where(roi_voxels(), 0.6, 0.4 * other_roi())
    files = case_of(tmp_path, seg(slices, {"Mass": shares}, "FRACTIONAL"), slices=slices)
    assert np.array_equal(mask_of(files), roi_voxels())


def slicer_case(tmp_path, layers, segments):
    """A .seg.nrrd as Slicer writes it. `segments` maps names to their layer and label."""
    several = len(layers) > 1
    lines = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {3 + several}",
        "space: right-anterior-superior",
        f"sizes: {f'{len(layers)} ' * several}20 18 12",
        f"space directions: {'none ' * several}(-0.8,0,0) (0,-0.7,0) (0,0,2)",
        f"kinds: {'list ' * several}domain domain domain",
        "encoding: raw",
        "space origin: (10,-5,30)",
    ]
    for index, (name, (layer, label)) in enumerate(segments.items()):
        fields = {"LabelValue": label, "Layer": layer, "Name": name}
        lines += [f"Segment{index}_{key}:={value}" for key, value in fields.items()]
    path = tmp_path / "Segmentation.seg.nrrd"
    path.write_bytes("\n".join([*lines, "\n"]).encode() + np.stack(layers, axis=-1).tobytes())
    return CaseFiles(write_case(tmp_path).image, path)


def test_slicer_segments_are_chosen_by_name_then_layer_and_label(tmp_path):
    rest = other_roi() & ~roi_voxels()
    segments = {"Ödem": (1, 1), "Tumour": (0, 2), "Rest": (0, 1), "New": (0, 3), "Lost": (2, 1)}
    files = slicer_case(tmp_path, [2 * roi_voxels() + rest, other_roi()], segments)
    assert "'Ödem' (1), 'Tumour' (2)" in refusal(files, "several_labels")
    for name, roi in (("Ödem", other_roi()), ("tumour", roi_voxels()), ("Rest", rest)):
        assert np.array_equal(mask_of(replace(files, roi=name)), roi)
    refusal(replace(files, roi="New"), "empty_mask")
    refusal(replace(files, roi="Lost"), "unreadable_file")


def test_a_number_means_a_slicer_label_whatever_the_segments_order(tmp_path):
    labels = np.where(roi_voxels(), 2, other_roi()).astype(np.uint8)
    files = slicer_case(tmp_path, [labels], {"Tumour": (0, 2), "Rest": (0, 1)})
    assert np.array_equal(mask_of(replace(files, roi="2")), roi_voxels())
