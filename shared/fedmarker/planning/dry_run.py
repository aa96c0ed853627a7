"""One fit of each model, by the real methods on stand-in sites, scaled up to all its fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import ceil
from operator import mul
from typing import NamedTuple

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.federation.wire import encode
from fedmarker.methods.classifier import apply_methods
from fedmarker.methods.method import Fit, Method, total_allowance
from fedmarker.methods.view import Column, Feed, Layout, Split
from fedmarker.networks.federated_training import fits_at_once
from fedmarker.planning.meter import Usage, in_lockstep, metered
from fedmarker.study.fits import Finished, Fits
from fedmarker.study.network_model import NetworkModel
from fedmarker.study.plan import Plan
from fedmarker.study.search_model import SearchModel
from fedmarker.study.site_data import SiteData
from fedmarker.study.stacking import blueprint_of
from fedmarker.study.training import count_blocks

_TRIED_CANDIDATES = 16
_WIDE = 500
"""With more columns, one outcome stands for all: a LASSO of several classes can take minutes."""


class Fitting(NamedTuple):
    """Of one model, for all its outcomes and splits."""

    usage: Usage
    most_rounds: int
    fits: int
    size: float
    """Of the finished model, in bytes."""


def most_rounds(methods: Sequence[Method]) -> int:
    """Each of a fit's rounds takes at least one task from its allowance."""
    return total_allowance(methods).total()


@dataclass
class DryRun:
    plan: Plan
    sites: Mapping[str, SiteData]
    """The training sites."""
    layouts: Mapping[str, tuple[Layout, ...]]
    splits: list[Split]
    _finished: Finished = field(default_factory=dict)

    def fitting(self, name: str) -> Fitting:
        """The models whose scores it takes must come first."""
        plan, model = self.plan, self.plan.models[name]
        keys = [outcome.key for outcome in plan.outcomes_of(name)]
        counting = count_blocks(plan, {key: [Split()] for key in keys}, check=False)
        blocks, _ = metered(counting, self.sites)
        own = [
            Fits(plan, name, key, self.layouts[name], self.splits, blocks, self._finished)
            for key in keys
        ]
        if isinstance(model, NetworkModel):
            found = self._network(model, own)
        else:
            wide = any(len(layout.columns()) > _WIDE for layout in self.layouts[name])
            simplest = min(own, key=lambda fits: len(plan.outcome(fits.outcome).class_names))
            each = [
                self._search(model, fits) if isinstance(model, SearchModel) else self._table(fits)
                for fits in ([simplest] if wide else own)
            ] * (len(own) if wide else 1)
            usages, most, counts, sizes = zip(*each, strict=True)
            found = Fitting(in_lockstep(usages), max(most), sum(counts), sum(sizes))
        for fits in own:
            scored = fits.unfed(0, Split())
            self._finished[name, fits.outcome] = dict.fromkeys(fits.all_splits(), scored)
        return found

    def _run(self, fit: Fit, methods: Sequence[Method]) -> tuple[Fit, Usage]:
        """A step that random numbers defeat, as by leaving no column, is passed over."""
        usage = Usage()
        for method in methods:
            try:
                fit, own = metered(apply_methods(fit, [method]), self.sites)
            except LocalError:
                continue
            usage += own
        return fit, usage

    def _table(self, fits: Fits) -> Fitting:
        methods, count = self.plan.models[fits.name].methods(), len(fits.all_splits())
        fit, usage = self._run(fits.begin(0, Split()), methods)
        return Fitting(usage.side_by_side(count), most_rounds(methods), count, _size(fit))

    def _search(self, model: SearchModel, fits: Fits) -> Fitting:
        """A few candidates, among which each alternative of each stage takes its turn."""
        grid = model.search
        stages: list[list[Sequence[Method]]] = [
            [model.model_of(index).preparation() for index in range(len(grid.inputs))],
            list(grid.select),
            [[resample] if resample else [] for resample in grid.resample],
            [classifier.methods() for classifier in grid.classifier],
        ]
        counts = list(map(len, stages))
        turns = min(max(counts), _TRIED_CANDIDATES)
        done: dict[tuple[int, ...], tuple[Fit, Usage]] = {}
        tried, sizes, longest = [], [], 0.0
        for turn in range(turns):
            places = tuple(turn * count // turns for count in counts)
            fit = fits.begin(places[0], Split())
            paths = [places[: depth + 1] for depth in range(len(stages))]
            for path, stage in zip(paths, stages, strict=True):
                fit, _ = done[path] = done.get(path) or self._run(fit, stage[path[-1]])
            tried.append([done[path][1] for path in paths])
            sizes.append((_size(done[paths[0]][0]), _size(fit)))
            longest = max(longest, sum(usage.rounds for usage in tried[-1]))
        prepared, size = map(float, np.mean(sizes, axis=0))
        means = [_mean(stage) for stage in zip(*tried, strict=True)]
        # A request holds the prepared inputs once, however many candidates start from them.
        own = [
            means[0],
            *(replace(m, down=max(0, m.down - m.rounds * prepared)) for m in means[1:]),
        ]
        every = in_lockstep(map(Usage.side_by_side, own, accumulate(counts, mul)))
        carried = longest * counts[0] * prepared + grid.size * max(0, size - prepared)
        inner, outer = len(self.plan.inner_splits(self.splits)), len(self.splits)
        choosing = Usage(longest + 1, every.up, every.down + carried).side_by_side(inner)
        winners = replace(sum(means, Usage()), rounds=longest).side_by_side(outer)
        # The final model is fitted again for each winner that is left without an input.
        most = sum(max(map(most_rounds, stage)) for stage in stages)
        attempts = 1 + counts[0] * counts[1]
        return Fitting(choosing + winners, 1 + most * attempts, inner * grid.size + outer, size)

    def _network(self, model: NetworkModel, own: Sequence[Fits]) -> Fitting:
        """It is built, to be measured, and not trained."""
        from fedmarker.networks.runtime import runtime_for

        first, count, table = own[0], len(own[0].all_splits()), Usage()
        if model.inputs:
            _, table = self._run(first.begin(1, Split()), model.table_methods())
        blueprint = blueprint_of(self.plan, first.name, first.layouts[1] if model.inputs else None)
        runtime = runtime_for(blueprint, "cpu")
        parameters = runtime.parameters()
        trained, fixed = parameters.weights.nbytes, parameters.fixed.nbytes
        names = tuple(map(str, range(runtime.network.embedding_width)))
        fit = first.unfed(0, Split())
        view = fit.view.model_copy(update={"feeds": (Feed(names=names, whole=fit.view),)})
        columns = (*(Column(name, "image") for name in names), *fit.columns)
        _, head = self._run(replace(fit, view=view, columns=columns), model.methods())

        updates = model.training.rounds
        sent = updates * (1 + bool(model.training.early_stopping))
        size = (trained + fixed) * len(own)
        turns = ceil(count / fits_at_once(parameters))
        rounds = turns * (sent + 1 + bool(model.privacy))
        training = Usage(rounds, updates * trained, (sent + 1) * trained)
        usage = (table + training + head.side_by_side(len(own))).side_by_side(count)
        usage += Usage(down=turns * (sent + 1) * fixed)  # a request holds equal arrays once
        most = most_rounds([*model.table_methods(), *model.methods()]) + rounds + bool(model.inputs)
        return Fitting(usage, most, count, size)


def _size(fit: Fit) -> int:
    return len(encode(fit.standalone()))


def _mean(usages: Sequence[Usage]) -> Usage:
    whole = sum(usages, Usage())
    return Usage(*(amount / len(usages) for amount in (whole.rounds, whole.up, whole.down)))
