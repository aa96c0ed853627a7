"""The README and the manual, parsed as GitHub would."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def fences(page, *languages):
    return [b for b in blocks(page) if b.type == "fence" and b.info.strip() in languages]


def spans(page, *kinds):
    """Each with the block that it stands in."""
    return [(b, span) for b in blocks(page) for span in b.children or () if span.type in kinds]


def place(page, block):
    return f"{page.relative_to(ROOT)}:{block.map[0] + 1}"
