"""Patient ids and words in the names of files and folders."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import combinations_with_replacement
from pathlib import Path

from fedmarker_client.export.index import Index

_TOKEN = re.compile(r"[^\W_]+")
_SUFFIX = re.compile(r"(\.seg)?\.(nii|nii\.gz|nrrd|mha)$", re.IGNORECASE)
_FLOAT = re.compile(r"\d{1,15}([.,]\d+)?(e\+?\d{1,2})?")


def stem(name: str) -> str:
    return _SUFFIX.sub("", name)


def words(text: str) -> list[str]:
    return _TOKEN.findall(text.casefold())


def matches(pattern: str, text: str) -> bool:
    """Anywhere in `text` and in any letter case, with * and ? and alternatives between bars."""
    parts = filter(None, pattern.casefold().replace("[", "[[]").split("|"))
    return any(fnmatchcase(text.casefold(), f"*{part}*") for part in parts)


def phrases(name: str) -> Iterator[tuple[int, int, str]]:
    """Every run of whole tokens, with its start and end."""
    yield 0, len(name), name
    for first, last in combinations_with_replacement(_TOKEN.finditer(name), 2):
        yield first.start(), last.end(), name[first.start() : last.end()]


def _ids_in(name: str, ids: Collection[str]) -> set[str]:
    """P1 is not in P10, nor in P1_2 if that is an id too."""
    found = {phrase for phrase in phrases(name) if phrase[2] in ids}
    return {
        text
        for start, end, text in found
        if not any(a <= start and end <= b and other != text for a, b, other in found)
    }


def owners(index: Index, listed: Iterable[str]) -> dict[Path, set[str]]:
    """For each volume, the patients whom it may belong to."""
    ids = {*listed, *index.stacks} - {""}
    # A folder that is named like its neighbours is a patient's too: 7/mask_1.nii is not 1's.
    folders = {each for path in index.volumes for each in path.relative_to(index.root).parents}
    forms = {folder: (folder.parent, re.sub(r"\d+", "0", folder.name)) for folder in folders}
    usual = {form for folder, form in forms.items() if folder.name in ids}
    ids |= {folder.name for folder, form in forms.items() if form in usual}
    return {
        path: {each for part in parts(index, path) for each in _ids_in(part, ids)}
        or _beside(index, path)
        for path in index.volumes
    }


def parts(index: Index, path: Path) -> list[str]:
    return [*path.parent.relative_to(index.root).parts, stem(path.name)]


def _beside(index: Index, path: Path) -> set[str]:
    """A volume whose name can hold no id is the patient's whose DICOM files surround it."""
    for folder in path.parents[:2]:
        if folder.is_relative_to(index.root) and (patients := index.patients[folder] - {""}):
            named = any(map(str.isdigit, str(path.relative_to(folder))))
            return patients if len(patients) == 1 and not named else set()
    return set()


class NearMisses:
    """Ids that differ only as spreadsheets and typists make them differ."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._known: defaultdict[str, list[str]] = defaultdict(list)
        for each in ids:
            self._known[_loose(each)].append(each)

    def hint(self, texts: Iterable[str], place: str) -> str:
        near = sorted({each for text in texts for each in self._known.get(_loose(text), ())})
        if not near:
            return ""
        return (
            f" {place} has {' and '.join(map(repr, near[:5]))}, which differs only in leading "
            "zeros, letter case, punctuation or number format."
        )


def _loose(text: str) -> str:
    text = text.casefold()
    if _FLOAT.fullmatch(text):
        text = f"{float(text.replace(',', '.')):.15g}"
    return "".join(re.sub(r"(?<!\d)0+(?=\d)", "", word) for word in words(text))
