"""Which mask, and which ROI in it, a name asks for."""

from collections.abc import Sequence

from fedmarker.imaging.volumes import is_volume_file
from fedmarker.tables.missing import MISSING
from fedmarker.tables.rows import name_key
from fedmarker_client.export.contents import MASK_WORDS, Mask
from fedmarker_client.export.names import stem, words


def roi_numbers(mask: Mask, wanted: str) -> list[int]:
    """By name, then by name in any letter case, then by number."""
    wanted, rois = wanted.strip(), mask.rois.items() if wanted else ()
    return (
        [number for number, name in rois if name.strip() == wanted]
        or [number for number, name in rois if name.strip().casefold() == wanted.casefold()]
        or [number for number, _ in rois if str(number) == wanted]
    )


def with_roi(masks: Sequence[Mask], wanted: str, patient: str) -> list[Mask]:
    """Those that hold the ROI or are named after it, or else binary masks that name no other."""
    if not wanted:
        return list(masks)
    binary = {m: _subject(m, patient) for m in masks if is_volume_file(m.path) and not m.rois}
    phrase = f" {' '.join(words(wanted))} "
    named = [m for m in binary if phrase in f" {' '.join(words(stem(m.path.name)))} "]
    named = [mask for mask in named if binary[mask] == words(wanted)] or named
    return [mask for mask in masks if mask in named or roi_numbers(mask, wanted)] or [
        mask for mask, subject in binary.items() if not subject
    ]


def _subject(mask: Mask, patient: str) -> list[str]:
    """What a file's name says beyond being this patient's mask."""
    said = words(stem(mask.path.name).replace(patient, ""))
    return [word for word in said if word not in {*MASK_WORDS, "roi", "ct"}]


def roi_cell(mask: Mask, number: int) -> str:
    """The ROI's name, or its number where a table would not give the name back as it is."""
    name = mask.rois[number].strip()
    plain = name[:1].isalpha() and name.isprintable() and name_key(name) not in MISSING
    return name if plain and roi_numbers(mask, name) == [number] else str(number)
