"""Small helpers for plain sentences."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from fedmarker_server.report.blocks import Block, Text

CHANCE = 0.5
_MOST_NAMED = 5


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def places(sites: Iterable[str]) -> str:
    names = list(sites)
    return listed(names) if 0 < len(names) <= _MOST_NAMED else count(len(names), "site")


def sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def reasons(lead: str, missing: Iterable[tuple[str, str | None]]) -> list[Block]:
    """What is missing and why, with each reason said once."""
    names: Mapping[str, dict[str, None]] = defaultdict(dict)
    for name, why in missing:
        if why:
            names[why][name] = None
    text = " ".join(f"{listed(own)}: {sentence(why)}" for why, own in names.items())
    return [Text(text, lead=lead, aside=True)] if text else []
