"""Small DICOM series, RTSTRUCTs and SEGs, written with pydicom and highdicom."""

import copy

import highdicom
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.sr.codedict import codes

from tests.imaging.scans import scan_voxels

ORIGIN = np.array([-10.0, 5.0, 30.0])
STEPS = np.diag([0.8, 0.7, 2.0])
"""Columns: from one voxel to the next along x, y and z, as in `scans.volume`."""
STUDY, FRAME = "1.2.3", "1.2.4"


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def instance(sop_class, **fields):
    file = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        StudyInstanceUID=STUDY,
        PatientID="007",
        **dict.fromkeys(["PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"], ""),
        **dict.fromkeys(["StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"], ""),
    )
    file.update(fields)
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return file


def decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def series(voxels=None, *, steps=STEPS, origin=ORIGIN, indices=None, **fields):
    """One dataset a slice. `indices` are their places along the last of `steps`."""
    voxels = scan_voxels() if voxels is None else voxels
    spacing = np.linalg.norm(steps, axis=0)
    shared = {
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": FRAME,
        "ImageOrientationPatient": decimals((steps / spacing).T[:2]),
        "PixelSpacing": decimals(spacing[1::-1]),
        "SliceThickness": f"{spacing[2]:.6f}",
    }
    files = []
    for index, plane in zip(
        range(len(voxels)) if indices is None else indices, voxels, strict=True
    ):
        position = decimals(origin + index * steps[:, 2])
        file = instance(uid.CTImageStorage, ImagePositionPatient=position, **shared | fields)
        file.set_pixel_data(plane, "MONOCHROME2", fields.get("BitsStored", 16))
        files.append(file)
    return files


def enhanced(slices):
    """Those slices as the frames of one file, each with its own position and rescaling."""
    first = slices[0]
    file = instance(uid.EnhancedCTImageStorage, Modality="CT", FrameOfReferenceUID=FRAME)
    file.set_pixel_data(np.stack([each.pixel_array for each in slices]), "MONOCHROME2", 16)
    file.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing)],
        )
    ]
    file.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=each.ImagePositionPatient)],
            PixelValueTransformationSequence=[
                item(RescaleSlope=each.RescaleSlope, RescaleIntercept=each.RescaleIntercept)
            ],
        )
        for each in slices
    ]
    return file


def save(path, file):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, file, enforce_file_format=True)
    return path


def save_all(folder, files):
    """Without extensions, under names in no order."""
    for name, file in zip(np.random.default_rng(0).permutation(len(files)), files, strict=True):
        save(folder / f"IM{name}", file)
    return folder


def rectangle(z, rows, columns):
    """The x, y, z indices of an outline round those ranges of voxels."""
    (top, bottom), (left, right) = np.subtract(rows, 0.5), np.subtract(columns, 0.5)
    return np.array([[left, top, z], [right, top, z], [right, bottom, z], [left, bottom, z]])


def outlines_of(roi):
    """One rectangle round each row's run of voxels."""
    runs = ((z, y, np.flatnonzero(roi[z, y])) for z, y in np.argwhere(roi.any(axis=2)))
    return [rectangle(z, (y, y + 1), (x[0], x[-1] + 1)) for z, y, x in runs]


def rtstruct(rois, *, steps=STEPS, kind="CLOSED_PLANAR", frame=FRAME, images=None, of_series=None):
    """`rois` maps names to outlines in voxel indices. ROI numbers count down from 90."""
    file = instance(uid.RTStructureSetStorage, Modality="RTSTRUCT")
    file.StructureSetROISequence, file.ROIContourSequence = [], []
    for index, (name, outlines) in enumerate(rois.items()):
        described = item(ROINumber=90 - index, ROIName=name)
        if frame:
            described.ReferencedFrameOfReferenceUID = frame
        contours = []
        for outline in outlines:
            points = decimals(outline @ steps.T + ORIGIN)
            contours.append(item(ContourGeometricType=kind, ContourData=points))
            if images:
                image = images[round(outline[0, 2])].SOPInstanceUID
                contours[-1].ContourImageSequence = [item(ReferencedSOPInstanceUID=image)]
        file.StructureSetROISequence.append(described)
        drawn = item(ReferencedROINumber=90 - index, ContourSequence=contours)
        file.ROIContourSequence.insert(0, drawn)
    if of_series:
        named = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=of_series)])
        file.ReferencedFrameOfReferenceSequence = [item(RTReferencedStudySequence=[named])]
    return file


def seg(slices, segments, kind="BINARY", **options):
    """`segments` maps names to arrays over `slices`."""
    described = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Mass, "MANUAL")
        for number, name in enumerate(segments, start=1)
    ]
    return highdicom.seg.Segmentation(
        copy.deepcopy(slices),
        np.stack(list(segments.values()), axis=-1),
        kind,
        described,
        series_instance_uid=uid.generate_uid(),
        series_number=99,
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        manufacturer="Test",
        manufacturer_model_name="Test",
        software_versions="1",
        device_serial_number="1",
        **options,
    )
