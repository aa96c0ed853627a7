"""Stored pixel values, whatever the transfer syntax."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import get_j2k_parameters

from fedmarker.errors import CaseError
from fedmarker.imaging.dicom.headers import Slice

_PIXEL_MODULE = """Rows Columns NumberOfFrames SamplesPerPixel PhotometricInterpretation
    BitsAllocated BitsStored HighBit PixelRepresentation PixelData"""
_TAGS = [pydicom.tag.Tag(keyword) for keyword in _PIXEL_MODULE.split()]
_PLAIN: dict[tuple[bool | None, bool | None], uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
"""For a bare dataset, which names no syntax: by implicit VR and little endian."""
_END_OF_IMAGE = b"\xff\xd9"


def read_frames(path: Path, indices: Sequence[int]) -> Iterator[np.ndarray]:
    try:
        file = pydicom.dcmread(path, specific_tags=_TAGS, force=True)
        syntax = file.file_meta.get("TransferSyntaxUID") or _PLAIN[file.original_encoding]
        if syntax.is_compressed and syntax != uid.RLELossless:
            count = int(file.get("NumberOfFrames") or 1)
            streams = list(generate_frames(file.PixelData, number_of_frames=count))
            yield from (_decompress(streams[index], file, syntax) for index in indices)
        elif file.BitsAllocated == 1 and not syntax.is_compressed:
            yield from (_one_bit_frame(file, index) for index in indices)
        else:
            decoded = get_decoder(syntax).iter_array(file, indices=indices, raw=True)
            yield from (frame for frame, _ in decoded)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise whatever the damage happens to cause
        raise CaseError(
            "unreadable_file",
            f"The pixels of {path} are damaged, cut short or in an encoding that cannot be read. "
            "Export the series again, uncompressed.",
        ) from error


def read_slices(slices: Sequence[Slice]) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's index and stored values. A file is read once, whatever its frames' order."""
    by_file = sorted(range(len(slices)), key=lambda index: str(slices[index].path))
    for path, group in groupby(by_file, lambda index: slices[index].path):
        indices = list(group)
        yield from zip(indices, read_frames(path, [slices[i].frame for i in indices]), strict=True)


def _one_bit_frame(file: Dataset, index: int) -> np.ndarray:
    """pydicom 3.0 misreads a frame that starts within a byte."""
    pixels = file.Rows * file.Columns
    first, skipped = divmod(index * pixels, 8)
    packed = np.frombuffer(file.PixelData, np.uint8, (skipped + pixels + 7) // 8, first)
    bits = np.unpackbits(packed, bitorder="little")[skipped : skipped + pixels]
    return bits.reshape(file.Rows, file.Columns)


def _decompress(stream: bytes, file: Dataset, syntax: uid.UID) -> np.ndarray:
    """The JPEG family. Not with SimpleITK's decoders, which a damaged stream can crash."""
    import imagecodecs

    bits = file.BitsStored
    if _END_OF_IMAGE not in stream:  # libjpeg would make up the rest
        raise EOFError
    if syntax in uid.JPEG2000TransferSyntaxes:
        bits = min(bits, get_j2k_parameters(stream).get("precision", bits))
        frame: np.ndarray = imagecodecs.jpeg2k_decode(stream)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        frame = imagecodecs.jpegls_decode(stream)
    else:
        frame = imagecodecs.jpeg8_decode(stream)
    frame = frame.reshape(file.Rows, file.Columns)
    if frame.dtype.kind == "i":
        return frame
    # These formats store a negative number as the bits of its two's complement.
    unused = max(8 * frame.itemsize - bits, 0)
    kind = "i" if file.PixelRepresentation else "u"
    values: np.ndarray = (frame << unused).view(f"{kind}{frame.itemsize}") >> unused
    return values
