"""A model file: all that prediction needs, and no patient's row."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

import fedmarker.study.plan  # noqa: F401  (defines the kinds of step that a file can hold)
from fedmarker.errors import FedmarkerError
from fedmarker.federation.wire import MalformedError, Message, decode
from fedmarker.methods.adaptation import split_at_combat
from fedmarker.methods.view import View
from fedmarker.study.results import PrivacyStatement

FORMAT = 1
SUFFIX = ".fedmarker"


class Predictor(Message):
    """One outcome's fitted model."""

    view: View
    features: tuple[str, ...]
    dropped: dict[str, str]
    threshold: float
    """The training prevalence, at which a calibrated score weighs both kinds of error equally."""


class ModelCard(Message):
    study: str
    plan_hash: str
    version: str
    synthetic: bool
    outcomes: tuple[str, ...]
    training_sites: tuple[str, ...]
    steps: tuple[str, ...]
    cv_auc: float | None
    external_auc: float | None
    privacy: PrivacyStatement | None = None
    intended_use: str = "Research use only. Not a medical device."


class _Stamp(BaseModel):
    format: int


class ModelFile(Message):
    format: int = FORMAT
    card: ModelCard
    feature_settings: str | None
    """The fingerprint of the feature or crop settings that the model was trained with."""
    predictors: tuple[Predictor, ...]
    """The primary outcome's first."""

    def needed_columns(self) -> set[str]:
        """The table's columns that can change a score."""
        layout = self.predictors[0].view.layout
        if not layout.source and split_at_combat(self.predictors[0].view):
            return set(layout.table_columns())  # a new site's ComBat draws on them all
        features = {name for predictor in self.predictors for name in predictor.features}
        categories = layout.inputs.categories.items()
        return {
            *(name for name in layout.inputs.numbers if name in features),
            *(name for name, levels in categories if features & {f"{name}={v}" for v in levels}),
            *layout.covariates.numbers,
            *layout.covariates.categories,
        }

    @classmethod
    def read(cls, path: Path) -> Self:
        content = path.read_bytes()
        try:
            if decode(content, _Stamp).format > FORMAT:
                raise FedmarkerError(f"{path} was written by a newer fedmarker. Upgrade this one.")
            model = decode(content, cls)
        except MalformedError as error:
            raise FedmarkerError(
                f"{path} is not a fedmarker model, or it is damaged. "
                f"Give a {SUFFIX} file from a run's models folder."
            ) from error
        source = model.predictors[0].view.layout.source
        if source and model.feature_settings != source.fingerprint():
            raise FedmarkerError(
                f"{path} was trained on features that are computed differently here. Use "
                f"fedmarker {model.card.version} and the same pretrained weights, if it has any, "
                "or train the model again."
            )
        return model
