"""Transfer syntaxes, and files that are damaged."""

from contextlib import suppress
from io import BytesIO

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk  # noqa: N813
from pydicom import uid

from fedmarker.errors import CaseError
from fedmarker.imaging.case import CaseFiles
from tests.imaging.dicom_files import enhanced, outlines_of, rtstruct, save, save_all, seg, series
from tests.imaging.scans import mask_of, refusal, roi_voxels, scan_voxels, voxels_of, with_mask

COMPRESSED = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]
PLAIN = [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian]


def gdcm_stream(plane, compressor, folder):
    path = folder / "encoded.dcm"
    sitk.WriteImage(sitk.GetImageFromArray(plane), path, True, compressor=compressor)
    return next(pydicom.encaps.generate_frames(pydicom.dcmread(path).PixelData, number_of_frames=1))


def encoded(file, syntax, folder):
    planes = file.pixel_array.reshape(-1, file.Rows, file.Columns)
    compressor = {uid.JPEGLosslessSV1: "JPEG", uid.JPEG2000Lossless: "JPEG2000"}.get(syntax)
    if compressor:
        file.PixelData = pydicom.encaps.encapsulate(
            [gdcm_stream(p, compressor, folder) for p in planes]
        )
    elif syntax.is_compressed:
        file.compress(syntax)
    elif not syntax.is_little_endian:
        file.PixelData = planes.byteswap().tobytes()
    file.file_meta.TransferSyntaxUID = syntax
    return file


@pytest.mark.parametrize("syntax", COMPRESSED + PLAIN, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("signed", [True, False])
def test_every_syntax_gives_the_stored_values(tmp_path, syntax, bits, signed):
    stored = scan_voxels() if signed else (scan_voxels() + 1024).astype(np.uint16)
    stored[0, 0, :2] = np.array([0, 2**bits - 1]) - signed * 2 ** (bits - 1)
    slices = series(stored, BitsStored=bits, RescaleSlope=0.5, RescaleIntercept=-1024)
    folder = save_all(tmp_path / "export", [encoded(file, syntax, tmp_path) for file in slices])
    assert np.array_equal(voxels_of(with_mask(folder)), stored * 0.5 - 1024)


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_a_compressed_enhanced_file(tmp_path, syntax):
    file = enhanced(series(RescaleSlope=2, RescaleIntercept=-0.5)[::-1])
    path = save(tmp_path / "CT", encoded(file, syntax, tmp_path))
    assert np.array_equal(voxels_of(with_mask(path)), scan_voxels() * 2 - 0.5)


def test_bits_above_the_stored_ones_are_ignored(tmp_path):
    slices = series(BitsStored=12)
    for file in slices:
        file.PixelData = (file.pixel_array & 0x0FFF | 0x5000).tobytes()
    assert np.array_equal(
        voxels_of(with_mask(save_all(tmp_path / "export", slices))), scan_voxels()
    )


def mask_file(kind, slices):
    if kind == "seg":
        return seg(slices, {"GTV": roi_voxels()})
    file = rtstruct({"GTV": outlines_of(roi_voxels())})
    for element in file.iterall():
        element.is_undefined_length = kind == "open-ended rtstruct" and element.VR == "SQ"
    return file


@pytest.mark.parametrize("kind", ["rtstruct", "seg"])
@pytest.mark.parametrize("form", ["implicit", "explicit", "file meta"])
def test_datasets_without_the_preamble(tmp_path, kind, form):
    slices = series()
    for index, file in enumerate([*slices, mask_file(kind, slices)]):
        path = save(tmp_path / str(index), file)
        if form == "file meta":
            path.write_bytes(path.read_bytes()[132:])
        else:
            pydicom.Dataset(dict(file.items())).save_as(path, implicit_vr=form == "implicit")
        assert b"DICM" not in path.read_bytes()[:132]
    assert np.array_equal(voxels_of(CaseFiles(tmp_path, tmp_path)), scan_voxels())
    assert np.array_equal(mask_of(CaseFiles(tmp_path, tmp_path)), roi_voxels())


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, *COMPRESSED], ids=lambda s: s.keyword
)
def test_a_slice_cut_short_is_named(tmp_path, syntax):
    slices = series()
    path = save(tmp_path / "export" / "cut", encoded(slices.pop(4), syntax, tmp_path))
    path.write_bytes(path.read_bytes()[:-100])
    assert str(path) in refusal(with_mask(save_all(path.parent, slices)), "unreadable_file")


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_a_stream_cut_short_within_a_whole_file_is_refused(tmp_path, syntax):
    slices = series()
    file = encoded(slices[4], syntax, tmp_path)
    stream = next(pydicom.encaps.generate_frames(file.PixelData, number_of_frames=1))
    file.PixelData = pydicom.encaps.encapsulate([stream[:-100]])
    refusal(with_mask(save_all(tmp_path / "export", slices)), "unreadable_file")


@pytest.mark.parametrize("kind", ["rtstruct", "open-ended rtstruct", "seg"])
def test_a_mask_cut_short_never_gives_part_of_the_roi(tmp_path, kind):
    slices = series()
    files = CaseFiles(
        save_all(tmp_path / "export", slices), save(tmp_path / "m", mask_file(kind, slices))
    )
    whole = files.mask.read_bytes()
    starts = [at for at in range(len(whole)) if whole.startswith(b"\xfe\xff\x00\xe0", at)]
    for end in [*range(0, len(whole) - 20, 97), *starts]:
        files.mask.write_bytes(whole[:end])
        with pytest.raises(CaseError):
            mask_of(files)


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("ImagePositionPatient", [0, 0, float("nan")]),
        ("ImagePositionPatient", [1e300, 0, 38]),
        ("ImageOrientationPatient", [0] * 6),
        ("PixelSpacing", [0, 0]),
        ("Rows", None),
    ],
)
def test_a_slice_with_impossible_geometry_counts_as_missing(tmp_path, keyword, value):
    slices = series()
    setattr(slices[4], keyword, value)
    refusal(with_mask(save_all(tmp_path / "export", slices)), "slice_gap")


@pytest.mark.parametrize("kind", ["rtstruct", "seg", uid.ImplicitVRLittleEndian, *COMPRESSED])
@pytest.mark.parametrize("trials", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_random_damage_gives_a_case_or_a_case_error(tmp_path, kind, trials):
    slices, rng, buffer = series(), np.random.default_rng(0), BytesIO()
    mask = mask_file("seg" if kind == "seg" else "rtstruct", slices)
    files = CaseFiles(tmp_path / "export", save(tmp_path / "mask", mask))
    is_slice = isinstance(kind, uid.UID)
    victim = encoded(slices.pop(4), kind, tmp_path) if is_slice else mask
    victim.save_as(buffer, enforce_file_format=True)
    save_all(files.image, slices)
    path = files.image / "damaged" if is_slice else files.mask
    path.write_bytes(buffer.getvalue())
    assert np.array_equal(mask_of(files), roi_voxels())
    read = 0
    for _ in range(trials):
        content = np.frombuffer(buffer.getvalue(), np.uint8).copy()
        content[rng.integers(132, len(content), 3)] = rng.integers(0, 256, 3)
        path.write_bytes(content.tobytes())
        with suppress(CaseError):
            read += mask_of(files).any()
    assert read < trials
