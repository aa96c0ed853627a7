from html.parser import HTMLParser

import pytest

from fedmarker_server.report.page import render_report
from fedmarker_server.report.wording import answer
from tests.report.example import example_results, metrics


class Page(HTMLParser):
    def __init__(self, results):
        super().__init__()
        self.tags, self.links, self.pieces = [], [], []
        self.feed(render_report(results))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.pieces.append(text)


def test_the_page_gives_the_answer_then_the_evidence_and_loads_nothing():
    page = Page(example_results())
    in_order = [
        "Training used 120 patients at north and east, and external validation 60 patients at west",
        "its AUC was 0.78 (95% CI 0.64 to 0.88): better than chance",
        "Cross-validation 120 0.81 0.74 to 0.87",
        "Approximate",
        "original_shape_Sphericity \u22120.400",
        "constant in the training patients",
        "north Training 62 60 2 mask outside scan: 2",
        "All 186 180 6",
        "not a formal guarantee",
        "For research use only",
        "1.2.3",
        "ab12" * 16,
    ]
    positions = [page.text.index(words) for words in in_order]
    assert positions == sorted(positions)
    assert all(link.startswith("#") for link in page.links)
    assert "synthetic" not in page.text


def test_synthetic_data_are_announced_before_the_answer():
    text = Page(example_results(synthetic=True)).text
    assert text.index("These data are synthetic") < text.index("The answer")


@pytest.mark.parametrize(
    ("auc", "interval", "said"),
    [
        (0.6, (0.45, 0.73), "not shown to be better than chance"),
        (0.6, (0.497, 0.73), "0.497 to 0.73): the interval includes 0.5"),
        (0.3, (0.2, 0.45), "worse than chance"),
        (1.0, None, "no interval"),
        (None, None, "no AUC can be given. In cross-validation its AUC was 0.81"),
    ],
)
def test_the_answer_claims_no_more_than_the_interval(auc, interval, said):
    results = example_results(external=metrics(auc, interval, ["west"]))
    assert said in answer(results.models["west"])


def test_a_withheld_figure_is_explained():
    external = metrics(None, None, ["west"], withheld="only one class")
    text = Page(example_results(external=external)).text
    assert "The external AUC is withheld for west" in text
    assert "Withheld: only one class" in text


def test_a_study_with_nothing_to_show_says_so():
    text = Page(example_results(external=None, cv=None, features=[], coefficients={})).text
    for words in ("no external site", "not evaluated", "No feature was kept"):
        assert words in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["</svg><script>a</script>", r"$\bad{$ & $x^2$", "北京"])
def test_users_text_stays_text(text):
    page, plain = Page(example_results(text)), Page(example_results("plain"))
    assert page.tags == plain.tags
    assert page.text.count(text) == plain.text.count("plain")


def test_the_same_results_give_the_same_bytes():
    assert render_report(example_results()) == render_report(example_results())
