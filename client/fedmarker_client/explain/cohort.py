"""Explain each score of a model file, and the scores of the models that feed it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fedmarker.features.sources import Source
from fedmarker.imaging.crop import Crop, Window
from fedmarker.imaging.cropping import cut_phases
from fedmarker.imaging.reading import Case, read_case
from fedmarker.methods.feeding import LogOdds, Spread
from fedmarker.methods.view import Floats, Frame, View
from fedmarker.networks.tasks import Forward
from fedmarker.study.model_file import Predictor
from fedmarker_client.explain.results import Contributions, Explanation
from fedmarker_client.explain.steps import kept_columns, spread_places
from fedmarker_client.explain.table_model import TableExplainer
from fedmarker_client.scoring import Scorer


class Explained(NamedTuple):
    scorer: Scorer
    row: int
    name: str
    """The score's column in the CSV file, or that of the model which it feeds."""
    view: View
    explanation: Explanation


def explain_all(scorers: Sequence[Scorer], background: Sequence[Scorer]) -> Iterator[Explained]:
    """The scorers have one model and at least a patient each. The background may be empty."""
    model = scorers[0].model
    names = iter(model.score_names())
    done: set[tuple[str, str]] = set()
    for predictor in model.predictors:
        own = [next(names) for _ in predictor.classes or [None]]
        yield from _explain_view(predictor, predictor.view, own, scorers, background)
        for feed in (feed for view in predictor.view.with_feeding() for feed in view.feeds):
            *steps, last = feed.whole.steps
            key = feed.whole.model, feed.whole.outcome
            if isinstance(last, LogOdds) and key not in done:
                done.add(key)
                view = feed.whole.with_steps(*steps)
                yield from _explain_view(predictor, view, feed.names, scorers, background)


def _explain_view(
    predictor: Predictor,
    view: View,
    names: Sequence[str],
    scorers: Sequence[Scorer],
    background: Sequence[Scorer],
) -> Iterator[Explained]:
    @cache
    def frames(scorer: Scorer) -> list[Frame]:
        return scorer.frames(predictor, view)

    for scorer in scorers:
        others, fitted = list(map(frames, background)), scorer.with_kept_effects(view)
        if isinstance(view.steps[0], Forward):
            from fedmarker_client.explain.network_model import NetworkExplainer

            explain = NetworkExplainer(fitted, others, "auto").explain
        else:
            explain = TableExplainer(fitted, others).explain
        fed = [
            (feed.whole, scorer.frames(predictor, feed.whole)[0])
            for feed in view.feeds
            if isinstance(feed.whole.steps[-1], Spread)
        ]
        for row in range(len(scorer.ids)):
            for column, name in enumerate(names):
                found = explain(frames(scorer), row, column)
                for table_view, inputs in fed:
                    found = _as_written(found, table_view, inputs.values[row])
                yield Explained(scorer, row, name, view, found)


def _as_written(found: Explanation, table: View, values: Floats) -> Explanation:
    """A joint network's selected columns alone, with their values before scaling."""
    assert found.table is not None
    names, places = kept_columns(table)
    shares = found.table.shares[spread_places(table)]
    return replace(found, table=Contributions(names, values[places], shares))


def outlines(scorer: Scorer, row: int, source: Source) -> Floats:
    """The share of each of the crop's voxels that is tumour."""
    part = source.crop_part()
    assert source.crop and part
    kept = source.crop.model_dump(include={"spacing_mm", "size", "dims", "slices", "whole_scan"})
    plain = Crop(window=Window(level=0.5, width=1), **kept)
    files = scorer.files(row, part.phase)
    phases = (files, *files.later_phases)
    masks = [Case(case.mask(), case.roi, case.box) for case in map(read_case, phases)]
    return (cut_phases(masks, plain, shared_mask=files.shares_mask).astype(np.float64) + 1) / 2
