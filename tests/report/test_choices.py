from itertools import product

import pytest

from fedmarker.study.results import CandidateResults, SearchResults
from fedmarker_server.report.blocks import Plot
from fedmarker_server.report.sections.choices import robustness, search


def heat_maps(selectors):
    grid = product(["ct", "pet"], range(selectors), ["knn", "qda"])
    candidates = [
        CandidateResults(
            inputs=inputs, select=f"s{select}", resample="none", classifier=last, auc=n / 99, rsd=1
        )
        for n, (inputs, select, last) in enumerate(grid)
    ]
    blocks = search("m", SearchResults(candidates=candidates, winner=0, fold_winners=[]))
    return {block.name: block.draw.args[0] for block in blocks if isinstance(block, Plot)}


def test_each_input_gets_a_whole_heat_map_where_one_map_leaves_rows_out():
    assert list(heat_maps(10)) == ["search auc m", "search rsd m"]
    maps = heat_maps(13)
    assert maps["search auc m"].shape == (20, 2)
    assert sorted(maps["search auc m on ct"].flat) == [n / 99 for n in range(26)]
    assert sorted(maps["search auc m on pet"].flat) == [n / 99 for n in range(26, 52)]


@pytest.mark.parametrize(
    ("feature", "label"),
    [
        ("inception_v3_0042", "Pretrained"),
        ("vgg16_0042", "Pretrained"),
        ("original_glcm_Imc1", "GLCM"),
    ],
)
def test_the_icc_plot_names_the_class_of_a_feature(feature, label):
    plot, _ = robustness("m", {"roi": {feature: 0.9}})
    assert plot.draw.args[0][1][0] == f"{label} (1 feature)"
