import pytest

from fedmarker.errors import LocalError
from fedmarker.tables.labels import binary_labels
from tests.tables.files import read_column


def labels(folder, cells, positive=None, negative=None, at_least=None):
    table = read_column(folder, cells)
    return binary_labels(table, "x", positive=positive, negative=negative, at_least=at_least)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["Positive", "pos ", "1.0", "TRUE", "neg", "No", "0,0"], {}, [1, 1, 1, 1, 0, 0, 0]),
        (["yes", "0", "", "Unknown", "not tested"], {"positive": True}, [1, 0, -1, -1, -1]),
        (["1", "no"], {"positive": 0}, [0, 1]),
        (["+", "-"], {}, [1, 0]),
        (["mutant ", "WT", "wt", "N/A"], {"positive": "Mutant"}, [1, 0, 0, -1]),
        (["WT", "WT"], {"positive": "Mutant"}, [0, 0]),
        (["Mutant", "WT"], {"negative": "WT"}, [1, 0]),
        (["1", "2.0"], {"positive": 2}, [0, 1]),
        (["1", "2"], {"positive": 1, "negative": 2}, [1, 0]),
        (["<1%", "1-49%", ">=50", "0", "1", "Unknown"], {"at_least": 1}, [0, 1, 1, 0, 1, -1]),
        (["< 1 %", "1% \u2013 49%", "\u226550%", ">50", "49,5"], {"at_least": 50}, [0, 0, 1, 1, 0]),
        (["\uff1c1\uff05", "1\uff5e49"], {"at_least": 1}, [0, 1]),
        (["0.2", "0.7"], {"at_least": 0.5}, [0, 1]),
    ],
)
def test_labels(tmp_path, cells, options, expected):
    result = labels(tmp_path, cells, **options)
    assert (result.dtype, result.tolist()) == ("int8", expected)


@pytest.mark.parametrize(
    ("cells", "options", "named"),
    [
        (["1", "0", "2"], {}, "2"),
        (["1", "9"], {"positive": 1}, "9"),
        (["Mutant", "WT", "Mutnat"], {"positive": "Mutant"}, "WT"),
        (["Mutant", "pending"], {"positive": "Mutant"}, "pending"),
        (["Mutant", "Positive"], {"positive": "Mutant"}, "Positive"),
        (["a", "b", "c"], {"positive": "a", "negative": "b"}, "c"),
        (["5", "1-49%"], {"at_least": 10}, "1-49%"),
        (["5", "<=1"], {"at_least": 1}, "<=1"),
        (["5", "high"], {"at_least": 1}, "high"),
        (["<1%", "0.5", "0.9"], {"at_least": 1}, "0.5"),
    ],
)
def test_a_label_in_doubt_is_named(tmp_path, cells, options, named):
    with pytest.raises(LocalError, match=f"row {cells.index(named) + 2}, .*'{named}'"):
        labels(tmp_path, cells, **options)
