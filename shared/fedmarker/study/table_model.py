"""A model of one row of numbers per patient."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from fedmarker.features.sets import FeatureSet
from fedmarker.methods.catalog import CLASSIFIERS, SELECTORS
from fedmarker.methods.impute import Impute
from fedmarker.methods.logistic import Logistic
from fedmarker.methods.method import Method
from fedmarker.methods.noised import NoisedSum
from fedmarker.methods.noised_scaling import NoisedScaling
from fedmarker.methods.public_range import PublicRange
from fedmarker.methods.scale import ZScore
from fedmarker.options import Options, named
from fedmarker.privacy.settings import Mechanism
from fedmarker.study.model import Model


class Inputs(Options):
    radiomics: FeatureSet | None = None
    columns: tuple[str, ...] = Field((), max_length=20_000)
    """Names, in which `*` stands for any text."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.radiomics and not self.columns:
            raise ValueError("give `radiomics`, `columns` or both")
        return self


class TableModel(Model):
    inputs: Inputs
    select: tuple[Annotated[Method, named("selector", SELECTORS)], ...] = Field((), max_length=10)
    classifier: Annotated[Method, named("classifier", CLASSIFIERS)] = Logistic()

    def methods(self) -> list[Method]:
        if self.privacy:
            private = (step.private(self.privacy) for step in (*self.select, self.classifier))
            scaling = NoisedScaling(combat=self.harmonize is not None)
            return [PublicRange(), scaling, *filter(None, private)]
        harmonize = [self.harmonize] if self.harmonize else []
        return [Impute(), *harmonize, ZScore(), *self.select, self.classifier]

    def mechanisms(self, noise: float) -> list[Mechanism]:
        tasks = self.allowance()
        return [task.mechanism(self, noise) for task in tasks if issubclass(task, NoisedSum)]

    @property
    def source(self) -> FeatureSet | None:
        return self.inputs.radiomics

    def input_columns(self) -> tuple[str, ...]:
        return self.inputs.columns

    def describe_inputs(self) -> str:
        image = [f"{self.inputs.radiomics} radiomics"] if self.inputs.radiomics else []
        return ", ".join([*image, *self.inputs.columns])

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        inputs = written.get("inputs")
        default = "combat" if isinstance(inputs, dict) and inputs.get("radiomics") else None
        select = written.get("select") or ()
        listed = [select] if isinstance(select, str | dict) else select
        if isinstance(privacy := written.get("privacy"), dict):
            written["privacy"] = {"sampling_rate": 1.0, **privacy}  # a step takes a whole round
        return super().expand({"harmonize": default, **written, "select": listed})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.privacy:
            if isinstance(self.classifier, Logistic) and self.classifier.max_iter:
                raise ValueError("without `privacy`, `logistic` runs to the end; drop `max_iter`")
            return self
        names = {kind: name for name, kind in (SELECTORS | CLASSIFIERS).items()}
        steps = (*self.select, self.classifier)
        exact = [f"`{names[type(step)]}`" for step in steps if not step.private(self.privacy)]
        exact += [f"ComBat's `{name}`" for name, value in self.harmonize or () if value]
        if exact:
            raise ValueError(f"{', '.join(exact)} cannot be made private; drop that, or `privacy`")
        return self
