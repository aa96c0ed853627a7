"""A study file's `models:`."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from fedmarker.features.sets import FeatureSet
from fedmarker.methods.catalog import CLASSIFIERS, HARMONIZERS, SELECTORS
from fedmarker.methods.combat import Combat
from fedmarker.methods.impute import Impute
from fedmarker.methods.logistic import Logistic
from fedmarker.methods.method import Method
from fedmarker.methods.scale import ZScore
from fedmarker.options import Options, named


class Inputs(Options):
    radiomics: FeatureSet | None = None
    columns: tuple[str, ...] = Field((), max_length=20_000)
    """Names, in which `*` stands for any text."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.radiomics and not self.columns:
            raise ValueError("give `radiomics`, `columns` or both")
        return self


class TableModel(Options):
    """A model of one row of numbers per patient."""

    inputs: Inputs
    harmonize: Annotated[Combat, named("harmonization", HARMONIZERS)] | None = None
    select: tuple[Annotated[Method, named("selector", SELECTORS)], ...] = Field((), max_length=10)
    classifier: Annotated[Method, named("classifier", CLASSIFIERS)] = Logistic()

    def methods(self) -> list[Method]:
        harmonize = [self.harmonize] if self.harmonize else []
        return [Impute(), *harmonize, ZScore(), *self.select, self.classifier]

    def describe(self) -> str:
        image = [f"{self.inputs.radiomics} radiomics"] if self.inputs.radiomics else []
        steps = "; ".join(method.describe() for method in self.methods())
        return f"from {', '.join([*image, *self.inputs.columns])}. {steps}"

    def covariates(self) -> tuple[str, ...]:
        return self.harmonize.covariates if self.harmonize else ()

    def batch(self) -> str | None:
        return self.harmonize.batch if self.harmonize else None

    def named_columns(self) -> list[str]:
        return [*self.inputs.columns, *self.covariates(), *filter(None, [self.batch()])]

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        inputs = written.get("inputs")
        default = "combat" if isinstance(inputs, dict) and inputs.get("radiomics") else None
        harmonize = written.get("harmonize", default)
        select = written.get("select") or ()
        return written | {
            "harmonize": None if harmonize == "none" else harmonize,
            "select": [select] if isinstance(select, str | dict) else select,
        }
