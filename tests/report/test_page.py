import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from fedmarker.evaluation.comparison.results import VOLUME, Comparators
from fedmarker.study.results import Results
from fedmarker_server.report.page import render_report
from fedmarker_server.report.sections.answer import answer, opening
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
        "north Training 62 60 2 mask outside scan: 2",
        "All 186 180 6",
        "Internal validation west 120 0.81 (0.74 to 0.87)",
        "Approximate",
        "original_shape_Sphericity \u22120.400",
        "constant in the training patients",
        "ab12" * 16,
        "not a formal guarantee",
        "TRIPOD+AI",
        "For research use only",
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
        (0.6, (0.497, 0.73), "0.497 to 0.730): the interval includes 0.5"),
        (0.3, (0.2, 0.45), "worse than chance"),
        (1.0, None, "no interval"),
        (None, None, "no AUC can be given. In internal validation its AUC was 0.81"),
    ],
)
def test_the_answer_claims_no_more_than_the_interval(auc, interval, said):
    results = example_results(external=metrics(auc, interval, ["west"]))
    assert said in answer(results.models["west"])


def test_a_withheld_figure_is_explained():
    external = metrics(None, None, ["west"], withheld="only one class")
    text = Page(example_results(external=external)).text
    assert "The AUC is withheld for west" in text
    assert "west 60 Not given: only one class" in text


def test_a_study_with_nothing_to_show_says_so():
    text = Page(example_results(external=None, cv=None, features=[], coefficients={})).text
    for words in ("no external site", "not evaluated", "No feature was kept"):
        assert words in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["</svg><script>", r"$\bad{$ & $x^2$", "北京"])
def test_users_text_stays_text(text):
    page, plain = Page(example_results(text)), Page(example_results("qqq"))
    assert page.tags == plain.tags
    assert page.text.count(text) == len(re.findall("(?<!-)qqq", plain.text)) > 10


@pytest.mark.parametrize(
    ("difference", "holm", "said"),
    [
        (0.1, 0.01, "west did better than tumour volume alone"),
        (-0.1, 0.01, "west did worse than tumour volume alone"),
        (0.1, 0.2, "not shown to differ from tumour volume alone (AUC 0.68; adjusted p = 0.20)"),
    ],
)
def test_the_answer_compares_by_the_adjusted_test(difference, holm, said):
    results = example_results()
    test = {"value": difference, "p": 0.005, "p_holm": holm}
    found = {
        "aucs": {"west": {"value": 0.78}, VOLUME: {"value": 0.78 - difference}},
        "pairs": [{"first": "west", "second": VOLUME, "difference": test}],
    }
    results.comparators = {"": Comparators(external=found)}
    assert said in " ".join(block.text for block in opening(results))


def test_the_methods_and_checklists_claim_only_what_ran(study):
    full, bare = Page(study.results).text, Page(example_results()).text
    for words in ("Kaplan-Meier", "DeLong's paired test", "DerSimonian", "Fairness Section"):
        assert words in full and words not in bare
    assert "Fairness Not in this run" in bare


def test_a_curve_from_too_few_groups_is_not_drawn():
    results = example_results()
    assert "ROC curves" in Page(results).text
    results.models["west"].external.roc = [(0, 0), (0, 1), (0.5, 1), (1, 1)]
    results.models["west"].outcomes = {}
    text = Page(results).text
    assert "ROC curves" not in text and "its curve would mislead" in text


def test_released_results_still_render():
    path = Path(__file__).parents[1] / "released" / "samples" / "results.json"
    results = Results.model_validate_json(path.read_bytes())
    text = Page(results).text
    for name, model in results.models.items():
        assert f"{name}: In external validation its AUC was {model.external.auc:.2f}" in text
    assert "differentially private" in text


def test_the_same_results_give_the_same_bytes():
    assert render_report(example_results()) == render_report(example_results())
