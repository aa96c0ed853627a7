"""A private model's first step: every input into [-1, 1], by rules that no patient shaped."""

import numpy as np

from fedmarker.federation.task import Allowance
from fedmarker.federation.wire import Array
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import Floats, Frame, Step

_REFERENCE_SDS = 4
_LEAST = 1e-6


class Confine(Step):
    kind = "confine"
    knees: Array
    """For the leading, image, columns: the size from which asinh turns from linear to log."""
    middle: Array
    reach: Array

    def apply(self, frame: Frame) -> Floats:
        image, table = np.split(frame.values, [len(self.knees)], axis=1)
        values = np.hstack([np.arcsinh(image / self.knees), table])
        confined: Floats = ((values - self.middle) / self.reach).clip(-1, 1)
        return confined


class PublicRange(Method):
    async def fit(self, fit: Fit) -> Fit:
        source, inputs = fit.view.layout.source, fit.view.layout.inputs
        knees, ranges = np.empty(0), []
        if source:
            from fedmarker.methods.reference_lesions import reference_features

            reference = np.hstack([reference_features(p.extractor) for p in source.feature_parts()])
            knees = np.maximum(np.quantile(np.abs(reference), 0.1, axis=0), _LEAST)
            for feature in np.arcsinh(reference / knees).T:
                ranges.append((feature.mean(), _REFERENCE_SDS * max(feature.std(), _LEAST)))
        for low, high in (inputs.bounds[name] for name in inputs.numbers):
            ranges.append((low / 2 + high / 2, high / 2 - low / 2))
        ranges += [(0.0, 1.0)] * (len(fit.columns) - len(ranges))  # levels, and terms in a report
        middle, reach = np.array(ranges).T.copy()
        return fit.then(Confine(knees=knees, middle=middle, reach=reach))

    def allowance(self) -> Allowance:
        return {}

    def describe(self) -> str:
        return "Inputs held within public bounds"
