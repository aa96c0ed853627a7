import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from tests.docs.pages import PAGES, README, ROOT, blocks, place, spans


def links(page):
    """Each relative link's place, file and anchor."""
    for block, span in spans(page, "link_open", "image"):
        url = urlsplit(span.attrs.get("href") or span.attrs["src"])
        if not url.scheme:
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield place(page, block), target, unquote(url.fragment)


def anchors(page):
    seen = Counter()
    for opening, heading in pairwise(blocks(page)):
        if opening.type == "heading_open":
            text = "".join(span.content for span in heading.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def test_every_link_leads_to_a_file_and_a_heading_of_the_project():
    found = [link for page in PAGES for link in links(page)]
    broken = [
        f"{where} -> {target.name}#{anchor}"
        for where, target, anchor in found
        if not (target.is_relative_to(ROOT) and target.exists())
        or (anchor and anchor not in anchors(target))
    ]
    assert found and not broken, "\n".join(broken)


def test_every_page_is_within_two_links_of_the_readme():
    near = {README} | {target for _, target, _ in links(README) if target in PAGES}
    reached = near | {target for page in near for _, target, _ in links(page)}
    assert [str(page.relative_to(ROOT)) for page in PAGES if page not in reached] == []
