"""A check's findings as a page that loads nothing, and as a few lines for the terminal."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from fedmarker import __version__
from fedmarker.pages import page_templates
from fedmarker_client.check.cohort import Cohort
from fedmarker_client.check.machine import Verdict
from fedmarker_client.check.overlay import PIXELS
from fedmarker_client.check.protocol import Protocol

_OPENING = "<!doctype html><!-- fedmarker site check -->\n"
_MOST_PRINTED = 10
_COLUMNS = "Columns that cannot be a model's input (an outcome may keep ranges such as <1%)"


def may_replace(path: Path) -> bool:
    """Only nothing, or an earlier report."""
    if not path.exists():
        return True
    with path.open("rb") as file:
        return file.read(len(_OPENING)) in (b"", _OPENING.encode())


def render_page(cohort: Cohort, machine: Sequence[Verdict]) -> str:
    templates = page_templates("fedmarker_client.check")
    return _OPENING + templates.get_template("check.html").render(
        cohort=cohort,
        machine=machine,
        protocols=_protocols(cohort),
        pixels=PIXELS,
        version=__version__,
        time=f"{datetime.now():%Y-%m-%d %H:%M}",
    )


def summary(cohort: Cohort, machine: Sequence[Verdict]) -> str:
    lines = [f"{'ok' if v.passed else 'FAILED':6} {v.name}: {v.detail}" for v in machine]
    lines.append(
        f"\n{cohort.found:,} found = {cohort.included:,} included + {cohort.excluded:,} excluded"
    )
    cases = [
        f"{problem.patient or 'All patients'}, {problem.column}: {problem.message}"
        for problem in cohort.problems
    ]
    for title, found in (
        ("Problems", cases),
        (_COLUMNS, list(cohort.column_faults.values())),
    ):
        if found:
            lines += [f"{title}: {len(found):,}", *(f"  {line}" for line in found[:_MOST_PRINTED])]
        if len(found) > _MOST_PRINTED:
            lines.append(f"  and {len(found) - _MOST_PRINTED:,} more in the report")
    # Ids and headers come from outside, and must not steer the terminal.
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in "\n".join(lines))


def _protocols(cohort: Cohort) -> list[tuple[str, Protocol, str, int]]:
    """Each column's protocols, the commonest first, with their pixel sizes and counts."""
    rows = []
    for column, previews in cohort.previews.items():
        for protocol, count in Counter(p.protocol for p in previews.values()).most_common():
            sizes = [p.pixel_mm for p in previews.values() if p.protocol == protocol]
            ends = dict.fromkeys(f"{size:.2f}" for size in (min(sizes), max(sizes)))
            rows.append((column, protocol, " to ".join(ends), count))
    return rows
