import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from fedmarker.errors import CaseError
from fedmarker.features.ultrasound.api import extract_ultrasound
from fedmarker.features.ultrasound.frame import read_frame
from fedmarker.imaging.case import CaseFiles

RF = np.random.default_rng(0).integers(-900, 900, (128, 12)).astype(np.int16)
MASK = np.pad(np.ones((40, 5), np.uint8), ((30, 58), (3, 4)))


def write(path, content):
    """`v73.mat` is laid out as MATLAB does: a text header, then HDF5 with transposed arrays."""
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".png":
        Image.fromarray(content).save(path)
    elif path.name == "v73.mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            file.update({name: np.atleast_2d(value).T for name, value in content.items()})
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    elif path.suffix == ".mat":
        savemat(path, content, do_compression=True)
    else:
        with h5py.File(path, "w") as file:
            file.update(content)
    return path


@pytest.fixture
def read(tmp_path):
    def read(rf=("rf.npy", RF), mask=("mask.npy", MASK), roi=None, rate=None, array=None):
        paths = [write(tmp_path / name, content) for name, content in (rf, mask)]
        return read_frame(CaseFiles(*paths, roi), rate, array)

    return read


BOTH = ("both.mat", {"RF": RF, "mask": MASK.astype(bool), "fs": 25.0})
GOOD = {
    "npy": ({}, None),
    "rate in the plan": ({"rate": 20}, 20),
    "lines first, big-endian": ({"rf": ("rf.npy", RF.T[None].astype(">f4"))}, None),
    "offset binary": ({"rf": ("rf.npy", (RF + 2048).astype(np.uint16))}, None),
    "mat": ({"rf": ("a.mat", {"echo": RF, "Fs": 4e7, "note": "x"}), "rate": 20}, 40),
    "mat 7.3": ({"rf": ("v73.mat", {"rf": RF, "other": RF * 2, "fs": 32e6})}, 32),
    "hdf5": ({"rf": ("a.h5", {"scan/echo": RF, "probe/sampling_mhz": 20})}, 20),
    "chosen array": ({"rf": ("a.hdf5", {"a/x": RF * 2, "b/x": RF}), "array": "/b/x"}, None),
    "one file": ({"rf": BOTH, "mask": BOTH}, 25),
    "png": ({"mask": ("mask.png", np.dstack([MASK * 255] * 3))}, None),
    "1-bit png": ({"mask": ("mask.png", MASK.T.astype(bool))}, None),
    "label": ({"mask": ("mask.npy", MASK + 1), "roi": "2"}, None),
}


@pytest.mark.parametrize(("files", "rate"), GOOD.values(), ids=GOOD)
def test_every_format_gives_the_same_frame(read, files, rate):
    frame = read(**files)
    np.testing.assert_allclose(frame.echoes.rf, RF - RF.mean(axis=0), atol=1e-9)
    assert (frame.echoes.sampling_mhz, frame.corner, frame.roi.shape) == (rate, (30, 3), (40, 5))


BAD = [
    ("unsupported_format", {"rf": ("ct.nii.gz", b"")}),
    ("unsupported_format", {"rf": ("b-mode.png", MASK)}),
    ("unsupported_format", {"mask": ("mask.txt", b"")}),
    *(("unreadable_file", {"rf": (f"a.{kind}", b"")}) for kind in ("npy", "mat", "h5")),
    ("unreadable_file", {"rf": ("rf.npy", RF.astype(object))}),
    ("unreadable_file", {"rf": ("rf.npy", b"\x93NUMPY\x01\x00\x02\x00{\n")}),
    ("not_real_numbers", {"rf": ("iq.mat", {"rf": RF * 1j})}),
    ("several_arrays", {"rf": ("a.mat", {"one": RF, "two": RF})}),
    ("array_not_found", {"rf": ("a.mat", {"scan": {"rf": RF}})}),
    ("array_not_found", {"rf": ("a.mat", {"rf": RF}), "array": "echo"}),
    ("array_not_found", {"rf": ("a.h5", {"rf": h5py.ExternalLink("b.h5", "rf")})}),
    ("array_not_found", {"rf": ("rf.npy", RF[:, 0])}),
    ("not_a_frame", {"rf": ("rf.npy", np.stack([RF, RF]))}),
    ("not_a_frame", {"rf": ("rf.npy", RF[:100])}),
    ("not_a_frame", {"rf": ("rf.npy", RF[:0])}),
    ("depth_axis_unknown", {"rf": ("rf.npy", np.eye(128))}),
    ("non_finite_voxels", {"rf": ("rf.npy", np.where(MASK, RF, np.nan))}),
    ("blank_scan", {"rf": ("rf.npy", RF * (1 - MASK))}),
    ("bad_sampling_rate", {"rf": ("a.mat", {"rf": RF, "fs": 32_000})}),
    ("bad_sampling_rate", {"rf": ("a.mat", {"rf": RF, "fs": 32, "sampling_rate": 4e7})}),
    ("mask_outside_scan", {"mask": ("mask.npy", MASK[1:])}),
    ("empty_mask", {"mask": ("mask.npy", MASK * 0)}),
    ("mask_is_image", {"mask": ("mask.npy", RF)}),
    ("several_labels", {"mask": ("mask.npy", MASK + 1)}),
]


@pytest.mark.parametrize(("code", "files"), BAD)
def test_bad_files_are_refused_with_their_cause(read, code, files):
    with pytest.raises(CaseError) as error:
        read(**files)
    assert error.value.code == code


@pytest.mark.parametrize("name", ["a.npy", "a.mat", "v73.mat", "a.h5"])
def test_a_file_cut_short_is_refused(read, tmp_path, name):
    whole = write(tmp_path / name, RF if name == "a.npy" else {"rf": RF}).read_bytes()
    for length in np.linspace(1, len(whole) - 9, 20, dtype=int):
        with pytest.raises(CaseError):
            read((name, whole[:length]))


def test_a_huge_array_is_refused_before_it_is_loaded(tmp_path):
    with h5py.File(tmp_path / "rf.h5", "w") as file:
        file.create_dataset("rf", (2**24, 2**16), "f4", chunks=(64, 64))
    with pytest.raises(CaseError, match="above the limit"):
        extract_ultrasound(tmp_path / "rf.h5", write(tmp_path / "mask.npy", MASK))


def test_only_dea_needs_the_rate_and_an_attribute_may_state_it(tmp_path):
    paths = write(tmp_path / "rf.h5", {"rf": RF}), write(tmp_path / "mask.npy", MASK)
    assert len(extract_ultrasound(*paths, "b_mode,ssd,nrd")) == 3 * 345
    with pytest.raises(CaseError, match="set `sampling_mhz`"):
        extract_ultrasound(*paths, "dea")
    expected = extract_ultrasound(*paths, "dea", sampling_mhz=40)
    with h5py.File(paths[0], "a") as file:
        file["rf"].attrs["fs"] = 40e6
    assert extract_ultrasound(*paths, "dea") == expected
