"""A model of one row of numbers per patient."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fedmarker.features.radiomic import Radiomics
from fedmarker.features.report_terms import Report
from fedmarker.features.sources import Part, ScanFeatures, Source
from fedmarker.methods.catalog import CLASSIFIERS, RESAMPLERS, SELECTORS
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.impute import Impute
from fedmarker.methods.logistic import Logistic
from fedmarker.methods.method import Method
from fedmarker.methods.noised_scaling import NoisedScaling
from fedmarker.methods.public_range import PublicRange
from fedmarker.methods.robustness import Robustness
from fedmarker.methods.scale import ZScore
from fedmarker.options import named, optional, switch
from fedmarker.study.model import Model
from fedmarker.study.names import ModelName, check_distinct

Selectors = Annotated[
    tuple[Annotated[Method, named("selector", SELECTORS)], ...],
    Field(max_length=10),
    BeforeValidator(
        lambda written: [written] if isinstance(written, str | dict) else written or ()
    ),
]
Resampler = Annotated[Method, named("resampling", RESAMPLERS)]
AnyClassifier = Annotated[Classifier, named("classifier", CLASSIFIERS)]

_SCANS = ("radiomics", "pretrained", "ultrasound")


class Inputs(ScanFeatures):
    radiomics: Radiomics | None = None
    columns: tuple[str, ...] = Field((), max_length=20_000)
    """Names, in which `*` stands for any text."""
    report: Report | None = optional()
    scores: tuple[ModelName, ...] = optional(())
    """Other models of the plan. A training patient's score is from a fit that held them out."""

    @cached_property
    def source(self) -> Source | None:
        source = Source(**{key: getattr(self, key) for key in ScanFeatures.model_fields})
        return source if source.parts() else None

    def describe(self) -> str:
        parts = (part.describe() for part in (self.source, self.report) if part)
        scores = (f"the out-of-fold score of {name}" for name in self.scores)
        return ", ".join([*parts, *self.columns, *scores])

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_distinct("model", list(self.scores))
        if not self.source and (self.phases or not (self.columns or self.report or self.scores)):
            others = () if self.phases else ("columns", "report", "scores")
            kinds = ", ".join(f"`{kind}`" for kind in (*_SCANS, *others))
            raise ValueError(f"give at least one of {kinds}")
        return self


def default_harmonization(written: dict[str, Any]) -> str | None:
    inputs = written.get("inputs")
    return "combat" if isinstance(inputs, dict) and any(map(inputs.get, _SCANS)) else None


class TableModel(Model):
    inputs: Inputs
    robustness: Robustness | None = optional()
    select: Selectors = ()
    resample: Resampler | None = optional()
    classifier: AnyClassifier = Logistic()

    def preparation(self) -> list[Method]:
        return [Impute(), *filter(None, (self.robustness, self.harmonize)), ZScore()]

    def classification(self) -> list[Method]:
        return [*filter(None, [self.resample]), *self.classifier.methods()]

    def feature_methods(self) -> list[Method]:
        """Those that come before the classification."""
        if not self.privacy:
            return [*self.preparation(), *self.select]
        scaling = NoisedScaling(combat=self.harmonize is not None)
        private = (step.private(self.privacy) for step in self.select)
        return [PublicRange(), scaling, *filter(None, private)]

    def methods(self) -> list[Method]:
        private = self.privacy and self.classifier.private(self.privacy)
        return [*self.feature_methods(), *([private] if private else self.classification())]

    @property
    def report(self) -> Report | None:
        return self.inputs.report

    def scores(self) -> tuple[str, ...]:
        return self.inputs.scores

    @property
    def source(self) -> Source | None:
        return self.inputs.source

    def parts(self) -> list[Part]:
        repeats = self.robustness.parts(self.source) if self.robustness and self.source else []
        return [*super().parts(), *repeats]

    def input_columns(self) -> tuple[str, ...]:
        return self.inputs.columns

    def describe_inputs(self) -> str:
        return self.inputs.describe()

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        written["robustness"] = switch(written.get("robustness"))
        if written.get("resample") == "none":
            del written["resample"]
        if isinstance(privacy := written.get("privacy"), dict):
            written["privacy"] = {"sampling_rate": 1.0, **privacy}  # a step takes a whole round
        return super().expand({"harmonize": default_harmonization(written), **written})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resample and self.classifier.class_weight:
            raise ValueError("give `resample` or `class_weight`, but not both")
        if self.robustness:
            self.robustness.check(self.source)
        if not self.privacy:
            if isinstance(self.classifier, Logistic) and self.classifier.max_iter:
                raise ValueError("without `privacy`, `logistic` runs to the end; drop `max_iter`")
            return self
        names = {kind: name for name, kind in (SELECTORS | CLASSIFIERS).items()}
        steps = (*self.select, self.classifier)
        exact = [f"`{names[type(step)]}`" for step in steps if not step.private(self.privacy)]
        exact += [f"ComBat's `{name}`" for name, value in self.harmonize or () if value]
        others = {
            "robustness": self.robustness,
            "ultrasound": self.inputs.ultrasound,
            "scores": self.inputs.scores,
            "resample": self.resample,
            "class_weight": self.classifier.class_weight,
        }
        exact += [f"`{name}`" for name, used in others.items() if used]
        if exact:
            raise ValueError(f"{', '.join(exact)} cannot be made private; drop that, or `privacy`")
        return self
