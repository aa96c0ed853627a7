"""A model file: all that prediction needs, and no patient's row."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

# These two define the kinds of step that a file can hold.
import fedmarker.methods.feeding
import fedmarker.study.plan  # noqa: F401
from fedmarker.errors import FedmarkerError
from fedmarker.features.sources import Part, Source
from fedmarker.federation.wire import MalformedError, Message, decode
from fedmarker.formats import Stamp, too_new
from fedmarker.methods.adaptation import split_at_combat
from fedmarker.methods.view import View
from fedmarker.options import optional
from fedmarker.study.model_card import ModelCard

FORMAT = 1
SUFFIX = ".fedmarker"


class Predictor(Message):
    """One outcome's fitted model."""

    view: View
    features: tuple[str, ...]
    dropped: dict[str, str]
    threshold: float | None
    """The training prevalence, at which a calibrated score weighs both kinds of error equally."""
    classes: dict[str, float] = optional({})
    """In its place, if there are more than two: each class's share of the training patients."""

    @property
    def shares(self) -> tuple[float, ...]:
        if self.threshold is None:
            return tuple(self.classes.values())
        return 1 - self.threshold, self.threshold

    def needed_columns(self) -> set[str]:
        """The table's columns that can change a score."""
        layout, *feeding = layouts = [view.layout for view in self.view.with_feeding()]
        always = {own.report.column for own in layouts if own.report}
        always |= {name for own in feeding for name in own.table_columns()}
        if not layout.source and split_at_combat(self.view):
            return {*always, *layout.table_columns()}  # a new site's ComBat draws on them all
        features = set(self.features)
        categories = layout.inputs.categories.items()
        return {
            *always,
            *(name for name in layout.inputs.numbers if name in features),
            *(name for name, levels in categories if features & {f"{name}={v}" for v in levels}),
            *layout.covariates.numbers,
            *layout.covariates.categories,
        }


def _sources(predictors: Sequence[Predictor]) -> list[Source]:
    views = (view for each in predictors for view in each.view.with_feeding())
    return list(dict.fromkeys(filter(None, (view.layout.source for view in views))))


def feature_settings(predictors: Sequence[Predictor]) -> str | None:
    return " ".join(source.fingerprint() for source in _sources(predictors)) or None


class ModelFile(Message):
    format: int = FORMAT
    card: ModelCard
    feature_settings: str | None
    """The fingerprint of the feature or crop settings that the model was trained with."""
    predictors: tuple[Predictor, ...]
    """The primary outcome's first."""

    def parts(self) -> list[Part]:
        return list(
            dict.fromkeys(part for source in _sources(self.predictors) for part in source.parts())
        )

    def score_names(self) -> list[str]:
        """A column for each outcome, or for each class of one that has more than two."""
        stems = ["score", *(f"score_{each.view.outcome}" for each in self.predictors[1:])]
        return [
            name
            for stem, each in zip(stems, self.predictors, strict=True)
            for name in [f"{stem}_{label}" for label in each.classes] or [stem]
        ]

    @classmethod
    def read(cls, path: Path) -> Self:
        content = path.read_bytes()
        try:
            if (found := decode(content, Stamp).format) > FORMAT:
                raise FedmarkerError(too_new(path, found, FORMAT))
            model = decode(content, cls)
        except MalformedError as error:
            raise FedmarkerError(
                f"{path} is not a fedmarker model, or it is damaged. "
                f"Give a {SUFFIX} file from a run's models folder."
            ) from error
        if model.feature_settings != feature_settings(model.predictors):
            raise FedmarkerError(
                f"{path} was trained on features that are computed differently here. Use "
                f"fedmarker {model.card.version} and the same pretrained weights, if it has any, "
                "or train the model again."
            )
        return model
