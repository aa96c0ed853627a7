"""Small exports, and `site init` run on them."""

import csv
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pydicom
import SimpleITK as sitk  # noqa: N813
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from typer.testing import CliRunner

from fedmarker.imaging.reading import read_case
from fedmarker_client.cohort import listed_cases
from fedmarker_client.commands.site import app
from fedmarker_client.home import SiteHome

SLICES, SIZE = 4, 12


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def save(path, syntax=uid.ExplicitVRLittleEndian, **fields):
    file = item(
        **{"SOPClassUID": uid.CTImageStorage, "SOPInstanceUID": uid.generate_uid()} | fields
    )
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, file, enforce_file_format=True)
    return path


def series(folder, patient, description="Chest", *, hu=0, slices=SLICES, **more):
    """Every voxel is `hu`, so that a test can tell which series was read."""
    fields = {
        "PatientID": patient,
        "Modality": "CT",
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=[patient]),
        "SeriesDescription": description,
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [1, 1],
        "Rows": SIZE,
        "Columns": SIZE,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "PixelData": np.full((SIZE, SIZE), hu, "<i2").tobytes(),
    } | more
    for z in range(slices):
        save(folder / uid.generate_uid()[-12:], ImagePositionPatient=[0, 0, z], **fields)
    return SimpleNamespace(**fields)


def rtstruct(path, scan, *names):
    """ROI number n is a square of n + 2 voxels a side, on two slices."""

    def square(number, z):
        far = 3.5 + number
        corners = [1.5, 1.5, z, far, 1.5, z, far, far, z, 1.5, far, z]
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=corners)

    frame, rois = scan.FrameOfReferenceUID, dict(enumerate(names or ["GTV"], start=1))
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=scan.SeriesInstanceUID)])
    return save(
        path,
        SOPClassUID=uid.RTStructureSetStorage,
        PatientID=scan.PatientID,
        Modality="RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, name in rois.items()
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=[square(number, 1), square(number, 2)])
            for number in rois
        ],
    )


def volume(path, *labels, low=-1000, high=1000, **header):
    """A mask of these labels, or else a scan."""
    voxels = np.random.default_rng(0).integers(low, high, (SLICES, SIZE, SIZE), np.int16)
    if labels:
        voxels[:] = 0
    for place, label in enumerate(labels):
        voxels[1:3, 2 + 3 * place : 5 + 3 * place, 2:5] = label
    image = sitk.GetImageFromArray(voxels)
    for key, value in header.items():
        image.SetMetaData(key, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)
    return path


@dataclass
class Hospital:
    export: Path
    spreadsheet: Path
    site: Path

    @property
    def table(self):
        return self.site / "patients.csv"

    @property
    def to_fix(self):
        return (self.site / "to-fix.txt").read_text()

    def lists(self, *ids):
        self.spreadsheet.write_text("patient_id,age\n" + "".join(f"{each},60\n" for each in ids))

    def init(self, *options):
        arguments = ["init", self.export, "--table", self.spreadsheet, "--dir", self.site, *options]
        self.output = CliRunner().invoke(app, map(str, arguments), catch_exceptions=False).output
        return self.rows()

    def rows(self):
        with SiteHome(self.site).table().path.open(encoding="utf-8-sig", newline="") as file:
            return {row["patient_id"]: row for row in csv.DictReader(file)}

    def files(self, patient, suffix=""):
        row = self.rows()[patient]
        cells = (row[column + suffix] for column in ("image", "mask", "roi"))
        return tuple(cell.removeprefix(f"{self.export}/") for cell in cells)

    def save(self, rows):
        with self.table.open("w", newline="") as file:
            writer = csv.DictWriter(file, dict.fromkeys(c for row in rows.values() for c in row))
            writer.writeheader()
            writer.writerows(rows.values())

    def edit(self, patient, **cells):
        rows = self.rows()
        rows[patient] = rows.get(patient, {"patient_id": patient}) | cells
        self.save(rows)

    def case(self, patient, phase=None):
        return read_case(listed_cases(SiteHome(self.site).table().read(), phase)[0][patient])

    def reads(self, patient, phase=None):
        """The scan's value, and the ROI's voxels."""
        case = self.case(patient, phase)
        return case.image[0, 0, 0], case.roi.sum()

    def candidate(self, described):
        (line,) = (line for line in self.to_fix.splitlines() if described in line)
        return line.split("    ")[1]
