"""A synthetic patient as a PACS exports one: a CT series, a scout and an RTSTRUCT, in disorder."""

import io
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from contourpy import contour_generator
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from fedmarker_simulation.phantoms.scanner import Scanner

_INTERCEPT_HU = -1024
_AXIAL, _CORONAL = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1]
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def write_export(
    folder: Path, patient_id: str, image: sitk.Image, mask: sitk.Image, scanner: Scanner
) -> None:
    """The images are as a Scanner makes them: axial, and with their first voxel at the origin."""
    hu = sitk.GetArrayFromImage(image)
    slices = [_ct(patient_id, 2, index + 1, plane, scanner) for index, plane in enumerate(hu)]
    for index, file in enumerate(slices):
        file.ImagePositionPatient = [0, 0, index * scanner.slice_mm]

    scout = _ct(patient_id, 1, 1, hu.mean(axis=1)[::-1], scanner)
    scout.ImageType, scout.SeriesDescription = ["ORIGINAL", "PRIMARY", "LOCALIZER"], "Scout"
    scout.ImagePositionPatient = slices[-1].ImagePositionPatient
    scout.ImageOrientationPatient = _CORONAL
    scout.PixelSpacing = [scanner.slice_mm, scanner.pixel_mm]

    files = [*slices, scout, _structure_set(patient_id, slices, mask)]
    order = np.random.default_rng(list(patient_id.encode())).permutation(len(files))
    folder.mkdir(parents=True, exist_ok=True)
    for number, file in zip(order, files, strict=True):
        # Through memory, as pydicom would put a traceback into the message of a full disk.
        file.save_as(content := io.BytesIO(), enforce_file_format=True)
        (folder / f"IM{number:06}").write_bytes(content.getvalue())


def _item(**values: object) -> Dataset:
    item = Dataset()
    item.update(values)  # type: ignore[arg-type]
    return item


def _uid(*names: object) -> uid.UID:
    return uid.generate_uid(entropy_srcs=[repr(("fedmarker phantom", *names))])


def _instance(patient_id: str, series: int, number: int, **values: object) -> Dataset:
    file = _item(
        PatientID=patient_id,
        PatientName=f"Phantom^{patient_id}",
        StudyInstanceUID=_uid(patient_id, "study"),
        FrameOfReferenceUID=_uid(patient_id, "frame"),
        SeriesInstanceUID=_uid(patient_id, series),
        SeriesNumber=series,
        SOPInstanceUID=_uid(patient_id, series, number),
        InstanceNumber=number,
        Manufacturer="fedmarker phantom",
        **values,
    )
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return file


def _ct(patient_id: str, series: int, number: int, hu: np.ndarray, scanner: Scanner) -> Dataset:
    file = _instance(
        patient_id,
        series,
        number,
        SOPClassUID=uid.CTImageStorage,
        Modality="CT",
        ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        SeriesDescription="Liver, portal venous",
        ManufacturerModelName="Synthetic CT",
        ConvolutionKernel=f"GAUSS {scanner.kernel_mm:g}",
        KVP=120,
        SliceThickness=scanner.slice_mm,
        ImageOrientationPatient=_AXIAL,
        PixelSpacing=[scanner.pixel_mm] * 2,
        RescaleIntercept=_INTERCEPT_HU,
        RescaleSlope=1,
    )
    stored = (hu - _INTERCEPT_HU).astype(np.uint16)
    file.set_pixel_data(stored, "MONOCHROME2", 12, generate_instance_uid=False)
    return file


def _structure_set(patient_id: str, slices: list[Dataset], mask: sitk.Image) -> Dataset:
    """Outlines run halfway between the centres of voxels inside and outside."""
    contours, images = [], []
    for file, plane in zip(slices, sitk.GetArrayFromImage(mask), strict=True):
        image = _item(
            ReferencedSOPClassUID=file.SOPClassUID, ReferencedSOPInstanceUID=file.SOPInstanceUID
        )
        images.append(image)
        for loop in contour_generator(z=np.pad(plane, 1)).lines(0.5):
            in_plane = (np.asarray(loop)[:-1] - 1) * mask.GetSpacing()[:2]
            points = np.insert(in_plane, 2, file.ImagePositionPatient[2], axis=1)
            contour = _item(
                ContourImageSequence=[image],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=points.round(4).ravel().tolist(),
            )
            contours.append(contour)

    first, frame = slices[0], slices[0].FrameOfReferenceUID
    series = _item(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=images)
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    return _instance(
        patient_id,
        3,
        1,
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetLabel="Tumour",
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            _item(ROINumber=1, ROIName="GTV", ReferencedFrameOfReferenceUID=frame)
        ],
        ROIContourSequence=[_item(ReferencedROINumber=1, ContourSequence=contours)],
        RTROIObservationsSequence=[
            _item(ObservationNumber=1, ReferencedROINumber=1, RTROIInterpretedType="GTV")
        ],
    )
