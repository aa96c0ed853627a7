"""A model that was trained elsewhere, as a plan holds it: its identity and inputs, but no path."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from fedmarker.errors import FedmarkerError
from fedmarker.features.report_terms import Report
from fedmarker.features.sources import Part, Source
from fedmarker.federation.envelope import Hex64
from fedmarker.methods.method import Method
from fedmarker.methods.view import Split, View
from fedmarker.options import Options
from fedmarker.privacy.levels import MAX_LEVELS
from fedmarker.study.model import Model
from fedmarker.study.model_card import ModelCard
from fedmarker.study.outcome import Outcome
from fedmarker.tables.rows import name_key


class _Untrained(Model):
    def methods(self) -> list[Method]:
        return []

    @model_validator(mode="after")
    def _check_untrained(self) -> Self:
        if self.harmonize or self.privacy:
            raise ValueError("a saved model is used as it is; drop `harmonize` and `privacy`")
        return self


class SavedInputs(_Untrained):
    """What one of its input matrices is made of, without the columns that change no score."""

    scan: Source | None
    numbers: tuple[str, ...]
    categories: dict[str, Annotated[tuple[str, ...], Field(max_length=MAX_LEVELS**2)]]
    """Text columns, each with the values that the model knows."""
    scanner: str | None
    """ComBat's batch column."""
    text: Report | None

    @property
    def source(self) -> Source | None:
        return self.scan

    @property
    def report(self) -> Report | None:
        return self.text

    def batch(self) -> str | None:
        return self.scanner

    def input_columns(self) -> tuple[str, ...]:
        return (*self.numbers, *self.categories)

    def describe_inputs(self) -> str:
        parts = (self.scan, self.scan and self.scan.crop, self.text)
        described = (part.describe() for part in parts if part)
        return ", ".join(filter(None, [*described, *self.input_columns(), self.scanner]))


class SavedOutcome(Options):
    name: str
    description: str
    classes: tuple[str, ...]
    """If there are more than two."""
    shares: tuple[float, ...]
    """Of each class among the training patients, which set the threshold."""
    view: Hex64
    """Of all the fitted steps."""


class SavedModel(_Untrained):
    sha256: Hex64
    """Of the file."""
    name: str
    """In the study that trained it."""
    card: ModelCard
    predicts: tuple[SavedOutcome, ...] = Field(min_length=1)
    reads: tuple[SavedInputs, ...] = Field(min_length=1)
    _path: Path | None = PrivateAttr(None)

    @classmethod
    def at(cls, path: Path, fields: dict[str, Any]) -> Self:
        model = cls.model_validate(fields)
        model._path = path
        return model

    @property
    def path(self) -> Path:
        """Only the coordinator knows it."""
        if not self._path:
            raise FedmarkerError("Name a saved model in the study file as `{file: PATH}`.")
        return self._path

    @property
    def source(self) -> Source | None:
        return self.reads[0].source

    @property
    def is_private(self) -> bool:
        return self.card.privacy is not None

    @property
    def has_network(self) -> bool:
        return any(each.scan and each.scan.crop for each in self.reads)

    def variants(self) -> list[Model]:
        return list(self.reads)

    def parts(self) -> list[Part]:
        return [part for each in self.reads for part in each.parts()]

    def input_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.reads for name in each.input_columns()))

    def named_columns(self) -> list[str]:
        return [name for each in self.reads for name in each.named_columns()]

    def describe_inputs(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, (x.describe_inputs() for x in self.reads))))

    def steps(self) -> list[str]:
        return list(self.card.steps)

    def describe(self) -> str:
        card = self.card
        return (
            f"a saved model, not trained here. The coordinator says that it is the file with "
            f"SHA-256 {self.sha256}, trained in the study {card.study} at "
            f"{', '.join(card.training_sites)} for {'; '.join(card.outcomes)}. This site will "
            f"evaluate only the weights that the plan fixes, {super().describe()}"
        )

    def trained_as(self, site: str) -> str | None:
        """The card's spelling of a site, if it names that as a training site."""
        return next((s for s in self.card.training_sites if name_key(s) == name_key(site)), None)

    def matched(self, outcomes: Sequence[Outcome]) -> dict[str, SavedOutcome]:
        """By the plan's name for each."""
        keys = self.outcomes or [outcome.key for outcome in outcomes]
        if len(keys) == len(self.predicts) == 1:
            return {keys[0]: self.predicts[0]}
        own = {name_key(each.name): each for each in self.predicts}
        return {key: own[name_key(key)] for key in keys if name_key(key) in own}

    def as_in_file(self, view: View, outcomes: Sequence[Outcome]) -> View:
        """In a study, a view goes by the plan's names for its model and outcome."""
        outcome = self.matched(outcomes)[view.outcome].name
        return view.model_copy(update={"model": self.name, "outcome": outcome})

    def is_itself(self, view: View, shares: Sequence[float], outcomes: Sequence[Outcome]) -> bool:
        """Whether these are its very steps and threshold, on inputs that the plan shows."""
        own = self.matched(outcomes).get(view.outcome)
        if not own or tuple(shares) != own.shares or view.classes != len(shares):
            return False
        shown = [(each.scan, each.scanner, each.text) for each in self.reads]
        return self.as_in_file(view, outcomes).content_key == own.view and all(
            (each.layout.source, each.layout.batch, each.layout.report) in shown
            and each.split == Split()
            and not any(feed.parts for feed in each.feeds)
            for each in view.with_feeding()
        )
