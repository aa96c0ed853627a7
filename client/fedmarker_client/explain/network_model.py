"""A network's score as a function of voxels and table values, and its expected gradients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fedmarker.methods.view import Floats, Frame, View
from fedmarker.networks.outcomes import Outcomes
from fedmarker.networks.runtime import Runtime
from fedmarker.networks.tasks import Forward, loaded
from fedmarker_client.explain.activations import activations
from fedmarker_client.explain.paths import integrate
from fedmarker_client.explain.results import Contributions, Explanation, Maps
from fedmarker_client.explain.steps import refitted_head, representatives

_BACKGROUND = 8


@dataclass(frozen=True)
class _Score:
    """What `Forward` and the steps after it compute, in a form that has gradients."""

    runtime: Runtime
    step: Forward
    head: Tensor | None
    """A harmonized network's, as `refitted_head` gives it."""
    column: int
    weights: Tensor | None = None
    """Each view's part in the patient's mean. They are equal by default."""

    def __call__(self, views: Tensor, table: Tensor | None = None) -> Tensor:
        """Of patients with equally many views."""
        patients, count = views.shape[:2]
        inputs, network = views.flatten(0, 1), self.runtime.network
        if table is not None and table.numel():
            inputs = torch.cat([inputs.flatten(1), table.repeat_interleave(count, 0)], 1)
        outputs = network.trunk(inputs)
        if self.head is None:
            own = Outcomes(self.step.blueprint.classes).columns(self.step.outcome)
            outputs = network.head(outputs)[:, own].double().sigmoid()
        outputs = outputs.double().unflatten(0, (patients, count))
        return self.of_means(outputs.mean(1) if self.weights is None else self.weights @ outputs)

    def of_means(self, means: Tensor) -> Tensor:
        if self.head is not None:
            logits = self.head[0] + means @ self.head[1:]
            means = logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(1)
        return means[:, self.column] / (means.sum(1) if means.shape[1] > 1 else 1)


class NetworkExplainer:
    def __init__(self, view: View, background: Sequence[Sequence[Frame]], device: str) -> None:
        """`background` has each site's frames. Without any, it is a blank scan."""
        step = view.steps[0]
        assert isinstance(step, Forward)
        self._view, self._step, self._device = view, step, device
        self._names = [name for feed in view.feeds for name in feed.names]
        inputs = [frames[0] for frames in background]
        self._scans = [own for each in inputs if each.crops for own in each.crops.patients]
        if background:
            self._table = np.vstack([each.values for each in inputs])
            self._outputs = np.vstack([frames[1].values for frames in background])
        else:
            channels, size, dims = step.blueprint.shape
            self._scans = [np.full((1, channels, *[size] * dims), -1, np.float16)]
            self._table = np.zeros((1, len(self._names)))
            with loaded(step.blueprint, step.parameters, device) as runtime:
                embeddings, sigmoids = runtime.read(self._scans, self._table)
            scores = Outcomes(step.blueprint.classes).scores(sigmoids, step.outcome)
            self._outputs = scores if step.output == "score" else embeddings

    def explain(self, frames: Sequence[Frame], row: int, column: int) -> Explanation:
        assert frames[0].crops is not None
        step, views = self._step, frames[0].crops.patients[row]
        values = frames[0].values[row, : len(self._names)]
        with (
            loaded(step.blueprint, step.parameters, self._device) as runtime,
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        ):
            runtime.network.eval()
            head, means = None, torch.from_numpy(self._outputs).to(runtime.device)
            if step.output == "embedding":
                width = runtime.network.embedding_width
                head = means.new_tensor(refitted_head(self._view, frames, row, width))
                means = means[:, :width]
            score = _Score(runtime, step, head, column)
            others = score.of_means(means).cpu().numpy()
            shap, shares = self._expected_gradients(score, views, values, others)
            table = runtime.to_device(values[None])
            found = activations(
                runtime.network,
                lambda own: score(own, table.expand(len(own), -1)),
                runtime.to_device(views),
            )
        total = float(frames[-1].values[row, column])
        return Explanation(
            score=total,
            unit="score",
            total=total,
            base=float(others.mean()),
            method="SHAP values by expected gradients",
            table=Contributions(self._names, values, shares) if self._names else None,
            maps=Maps(views, found.cam, shap, found.cam_layer, found.features),
        )

    def _expected_gradients(
        self, score: _Score, views: NDArray[Any], values: Floats, others: Floats
    ) -> tuple[Floats, Floats]:
        """The mean over the background of the gradient's integral along the straight path."""
        shap, shares, tensor = np.zeros(views.shape), np.zeros(len(values)), score.runtime.to_device
        rows, parts = representatives(others, _BACKGROUND)
        for row, part in zip(rows, parts, strict=True):
            scan, table = self._scans[row], self._table[row, : len(values)]
            own, theirs, weights = _paired(len(views), len(scan))
            paired = replace(score, weights=torch.from_numpy(weights).to(score.runtime.device))
            voxels, *columns = integrate(
                paired,
                [tensor(array) for array in (views[own], values) if array.size],
                [tensor(array) for array in (scan[theirs], table) if array.size],
            )
            np.add.at(shap, own, part * voxels)
            shares += part * sum(columns)
        return shap, shares


def _paired(own: int, theirs: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Pairs of two patients' views from feet to head, weighted so that each keeps their mean."""
    edges = np.union1d(np.arange(own + 1) * theirs, np.arange(theirs + 1) * own)
    return edges[:-1] // theirs, edges[:-1] // own, np.diff(edges) / (own * theirs)
