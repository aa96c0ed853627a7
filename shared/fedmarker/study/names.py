"""The names that a study file gives to things."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints


def _printable(text: str) -> str:
    joiners = dict.fromkeys((0x200C, 0x200D))  # ordinary in Persian and Indic scripts
    if not text.translate(joiners).isprintable():
        raise ValueError("write it on one line, without control characters")
    return text


def _file_name(name: str) -> str:
    if not name[0].isalnum() or not all(char.isalnum() or char in "_-.+ " for char in name):
        raise ValueError("it names a file, so use letters, digits, spaces and _ - . + only")
    return name


Name = Annotated[str, StringConstraints(min_length=1, max_length=100), AfterValidator(_printable)]
ModelName = Annotated[Name, AfterValidator(_file_name)]


def check_distinct(what: str, names: list[str]) -> None:
    keys = [name.casefold() for name in names]
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1:
            raise ValueError(f"the {what} {name!r} is named twice; name it once")
