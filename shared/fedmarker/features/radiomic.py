"""A study file's `radiomics:`."""

from typing import Any

from pydantic import SerializerFunctionWrapHandler, model_serializer

from fedmarker.features.extractor import Extraction, Extractor
from fedmarker.features.sets import FeatureSet, feature_names, fingerprint


class Radiomics(Extractor):
    shorthand = "set"
    set: FeatureSet

    def names(self) -> list[str]:
        return feature_names(self.set)

    def fingerprint(self) -> str:
        return fingerprint(self.set)

    def describe(self) -> str:
        return f"{self.set} radiomics"

    def load(self, device: str) -> Extraction:
        from fedmarker.features.radiomics.engine import extract_features
        from fedmarker.features.warm_up import warm_up

        warm_up()
        return Extraction(compute=lambda case: extract_features(case, self.set))

    @model_serializer(mode="wrap")
    def _shortest(self, dump: SerializerFunctionWrapHandler) -> Any:
        written = dump(self)
        return written["set"] if written.keys() == {"set"} else written
