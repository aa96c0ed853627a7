"""What a model's training chose among: repeatable features, and a search's candidates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from fedmarker.study.results import CandidateResults, SearchResults
from fedmarker_server.report.blocks import Block, Plot, Row, Table, Text
from fedmarker_server.report.cells import auc, number
from fedmarker_server.report.drawing import shortened
from fedmarker_server.report.plots.boxes import Five, boxes
from fedmarker_server.report.plots.grids import heat_map
from fedmarker_server.report.wording import count

_MOST_ROWS, _MOST_COLUMNS, _MOST_INPUTS = 20, 12, 8
_MEASURES = {"auc": ("AUC", ".2f"), "rsd": ("relative SD of the AUC between folds (%)", ".1f")}
_PARTS = {"inputs": "inputs", "select": "selection", "resample": "resampling"}


def robustness(name: str, icc: Mapping[str, Mapping[str, float | None]]) -> Iterator[Block]:
    drawn: list[tuple[str, int, Five | None]] = []
    for test, own in icc.items():
        families: dict[str, list[float]] = {}
        for feature, value in own.items():
            if value is not None:
                families.setdefault(_family(feature), []).append(value)
        if families:
            drawn.append((_label(test), 0, None))
        for family, values in families.items():
            five = np.percentile(values, [5, 25, 50, 75, 95]).tolist()
            drawn.append((f"{_label(family)} ({count(len(values), 'feature')})", 0, five))
    if not drawn:
        return
    lowest = min(0, *(five[0] for _, _, five in drawn if five))
    yield Plot(
        f"icc {name}",
        f"Repeatability of the features offered to model {name}, by class of feature.",
        partial(boxes, drawn, "Intraclass correlation (ICC)", (lowest, 1.005)),
        note="Boxes are quartiles; whiskers reach the 5th and 95th percentiles.",
    )
    features = dict.fromkeys(feature for own in icc.values() for feature in own)
    rows = [Row([f, *(number(own.get(f), ".3f") for own in icc.values())]) for f in features]
    title = f"The ICC of each feature offered to model {name}."
    note = "A dash stands for a feature that has no ICC, as a constant one has not."
    yield Table(f"icc {name}", title, ["Feature", *icc], rows, note=note, folded=True)


def _family(feature: str) -> str:
    """A pretrained network's features are numbered, and are all of one class."""
    *parts, last = feature.split("_")
    return "pretrained" if last.isdigit() else parts[-1] if len(parts) > 1 else "other"


def _label(key: str) -> str:
    """`roi`, and keys without a vowel, are abbreviations."""
    short = key == "roi" or not set(key) & set("aeiouy")
    return (
        key.upper()
        if short
        else key.replace("firstorder", "first order").replace("_", " ").capitalize()
    )


def search(name: str, found: SearchResults) -> Iterator[Block]:
    winner = found.candidates[found.winner]
    text = (
        f"The search had {count(len(found.candidates), 'candidate')}. The winner (inputs: "
        f"{winner.inputs}; selection: {winner.select}; resampling: {winner.resample}; classifier: "
        f"{winner.classifier}) had an AUC of {auc(found.winner_auc)} on the data that chose it."
    )
    if found.nested_auc is not None:
        again = Counter(found.fold_winners)[found.winner]
        text += (
            " The whole search, repeated without each held-out part, reached "
            f"{auc(found.nested_auc)}: that is the estimate to report. The same candidate won "
            f"{again} of those {count(len(found.fold_winners), 'repeat')}."
        )
    yield Text(text)
    ranked = sorted(found.candidates, key=lambda each: -(each.auc or 0))
    scored = [each for each in ranked if each.auc is not None]
    yield from _heat_maps(name, scored)
    inputs = list(dict.fromkeys(each.inputs for each in scored))
    rows_needed = len({(each.inputs, each.select, each.resample) for each in scored})
    if len(inputs) > 1 and rows_needed > max(_MOST_ROWS, len(inputs)):
        for one in inputs[:_MOST_INPUTS]:
            own = [each for each in scored if each.inputs == one]
            yield from _heat_maps(f"{name} on {one}", own, measures=["auc"])
    rows = [
        Row(
            [c.inputs, c.select, c.resample, c.classifier]
            + ([] if c.auc is None else [number(c.auc, ".3f"), number(c.rsd, ".1f")]),
            total=c is winner,
            why="a fit failed" if c.auc is None else None,
        )
        for c in ranked
    ]
    header = ["Inputs", "Selection", "Resampling", "Classifier", "AUC", "RSD, %"]
    title = f"Exploratory: every candidate of model {name}, on the data that chose among them."
    yield Table(f"search {name}", title, header, rows, folded=True)


def _heat_maps(
    name: str, ranked: Sequence[CandidateResults], measures: Iterable[str] = tuple(_MEASURES)
) -> Iterator[Block]:
    parts = [p for p in _PARTS if len({getattr(c, p) for c in ranked}) > 1]
    keys = [tuple(getattr(each, part) for part in parts or ["select"]) for each in ranked]
    rows = list(dict.fromkeys(keys))[:_MOST_ROWS]
    columns = list(dict.fromkeys(each.classifier for each in ranked))[:_MOST_COLUMNS]
    shown = [
        (k, c) for k, c in zip(keys, ranked, strict=True) if k in rows and c.classifier in columns
    ]
    note = (
        f"Rows are {' · '.join(_PARTS[part] for part in parts or ['select'])}, and columns are "
        "classifiers. Darker is higher. These data chose the winner, so the best are optimistic."
    )
    note += " Only the rows and columns with the best candidates are shown." * (
        len(shown) < len(ranked)
    )
    labels = [" · ".join(shortened(part, 44 // len(key)) for part in key) for key in rows]
    for measure in measures:
        words, form = _MEASURES[measure]
        values = np.full((len(rows), len(columns)), np.nan)
        for key, each in shown:
            values[rows.index(key), columns.index(each.classifier)] = getattr(each, measure)
        if np.isfinite(values).sum() > 1:
            title = f"Exploratory: {words} of the candidates of model {name}."
            draw = partial(
                heat_map, values, labels, columns, form, f"{measure.upper()}, exploratory"
            )
            yield Plot(f"search {measure} {name}", title, draw, note=note)
