"""The study file."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from fedmarker.features.report_terms import Report
from fedmarker.features.sources import Part
from fedmarker.features.volume import volume_part
from fedmarker.methods.combat import Combat
from fedmarker.methods.view import Split
from fedmarker.options import Options, optional
from fedmarker.privacy.settings import Privacy
from fedmarker.study.declared import DeclaredColumn
from fedmarker.study.evaluation_settings import Evaluation, Survival, Survivals
from fedmarker.study.model_kinds import AnyModel
from fedmarker.study.names import ModelName, Name, check_distinct
from fedmarker.study.network_model import NetworkModel
from fedmarker.study.outcome import Outcome, check_outcomes
from fedmarker.study.plan_checks import check_models, check_validation
from fedmarker.study.saved_checks import check_saved
from fedmarker.study.saved_model import SavedModel
from fedmarker.study.search_model import SearchModel
from fedmarker.study.sites import Sites
from fedmarker.study.validation import Validation
from fedmarker.tables.rows import name_key

MAX_MODELS = 50
MAX_OUTCOMES = 20


class Plan(Options):
    name: Name
    sites: Sites
    outcomes: tuple[Outcome, ...] = Field(min_length=1, max_length=MAX_OUTCOMES)
    """The first is the primary one."""
    survival: Survivals = None
    evaluation: Evaluation = optional(Evaluation())
    columns: dict[Name, DeclaredColumn] = {}  # noqa: RUF012
    validation: Validation = Validation()
    seed: int = 0
    min_cell: int = Field(3, ge=1)
    """The fewest patients that a released sum or group may cover."""
    masking: bool = True
    """Whether sites mask their sums, so that the coordinator learns only totals."""
    models: dict[ModelName, AnyModel] = Field(min_length=1, max_length=MAX_MODELS)

    @property
    def hash(self) -> str:
        """Of what the plan means, defaults included: comments and layout do not change it."""
        return hashlib.sha256(json.dumps(self.model_dump(mode="json")).encode()).hexdigest()

    @property
    def masked(self) -> bool:
        """A lone training site sends no sums."""
        return self.masking and len(self.sites.train) > 1

    @property
    def uses_inner_folds(self) -> bool:
        by_fold = bool(self.nested()) and not self.validation.nests_sites(self.sites.train)
        return by_fold or any(model.uses_inner_folds for model in self.models.values())

    def splits(self, patients: Iterable[int] = ()) -> list[Split]:
        """The final model's, then the validation's. Leave-one-out has one for each patient."""
        return [Split(), *self.validation.splits(self.sites.train, patients)]

    def inner_parts(self, outer: Split) -> list[Split]:
        """What a search holds out in turn, among that split's training patients."""
        return self.validation.inner_parts(self.sites.train, outer)

    def inner_splits(self, outers: Iterable[Split]) -> list[Split]:
        """Those on which the nested models are fitted too."""
        pairs = (outer.joined(part) for outer in outers for part in self.inner_parts(outer))
        return list(dict.fromkeys(pairs)) if self.nested() else []

    def left_out(self, outers: Sequence[Split]) -> list[Split]:
        """The sites or patients that some fit goes without."""
        splits = (*outers, *self.inner_splits(outers))
        return list(dict.fromkeys(split.with_all_folds() for split in splits))

    def fewest_folds(self, model: str) -> int:
        return 2 + self.models[model].uses_inner_folds + (model in self.nested())

    def outcome(self, key: str) -> Outcome:
        return next(outcome for outcome in self.outcomes if outcome.key == key)

    def outcomes_of(self, model: str) -> list[Outcome]:
        own = self.models[model]
        keys = own.matched(self.outcomes) if isinstance(own, SavedModel) else own.outcomes
        return list(map(self.outcome, keys)) or list(self.outcomes)

    def saved(self) -> dict[str, SavedModel]:
        """All of its models or none. A plan of them has no training site, and so no `cv`."""
        return {name: m for name, m in self.models.items() if isinstance(m, SavedModel)}

    def private_models(self) -> dict[str, Privacy]:
        return {name: model.privacy for name, model in self.models.items() if model.privacy}

    @property
    def all_private(self) -> bool:
        return len(self.private_models()) == len(self.models)

    def declared(self) -> dict[str, DeclaredColumn]:
        """By `name_key`."""
        return {name_key(name): column for name, column in self.columns.items()}

    def ask_to_declare(self, columns: Iterable[str]) -> str | None:
        """What to write, if any of a private model's columns has no public range."""
        declared = self.declared()
        lacking = [name for name in columns if name_key(name) not in declared]
        entries = ", ".join(f"{name}: {{bounds: [LOW, HIGH]}}" for name in lacking)
        advice = (
            "A private model cannot learn its columns' ranges from patients. From what is publicly "
            f"known, add `columns: {{{entries}}}`, with `{{levels: [A, B]}}` for a text column."
        )
        return advice if lacking else None

    def outcome_columns(self) -> set[str]:
        """Columns that hold the answer, which no model may take in."""
        return set(map(name_key, (*self.label_columns(), *self.survival_columns())))

    def survivals(self) -> tuple[Survival, ...]:
        return (self.survival,) if isinstance(self.survival, Survival) else self.survival or ()

    def survival_columns(self) -> list[str]:
        return [column for each in self.survivals() for column in (each.time, each.event)]

    def label_columns(self) -> list[str]:
        return [outcome.column for outcome in self.outcomes if outcome.column]

    def report_columns(self) -> list[str]:
        """Columns of free text, which are read only for their terms."""
        return list(dict.fromkeys(report.column for report in self.reports()))

    def reports(self) -> list[Report]:
        variants = (variant for model in self.models.values() for variant in model.variants())
        return [each.report for each in variants if each.report]

    def parts(self, site: str | None = None) -> list[Part]:
        """What is computed from each patient's scans: at this site, or at any."""
        parts = (part for model in self.models.values() for part in model.parts())
        own = [part for part in parts if part.needed or site not in self.sites.validate_]
        return list(dict.fromkeys([*own, *filter(None, [self.volume_part()])]))

    def volume_part(self) -> Part | None:
        """What gives the tumour's volume, if the models are compared with it."""
        wanted = self.evaluation.volume
        if wanted is None:
            wanted = not all(model.is_private for model in self.models.values())
        parts = [part for model in self.models.values() for part in model.parts()]
        return volume_part(parts) if wanted else None

    def networks(self) -> dict[str, NetworkModel]:
        return {name: m for name, m in self.models.items() if isinstance(m, NetworkModel)}

    def searches(self) -> dict[str, SearchModel]:
        return {name: m for name, m in self.models.items() if isinstance(m, SearchModel)}

    def stacked(self) -> set[str]:
        """The models whose scores another takes in."""
        return {name for model in self.models.values() for name in model.scores()}

    def nested(self) -> set[str]:
        """The models that are also fitted within each split."""
        return {*self.searches(), *self.stacked()}

    def input_patterns(self) -> list[str]:
        """The names and wildcards of every model's inputs and covariates."""
        models = self.models.values()
        return [name for model in models for name in (*model.input_columns(), *model.covariates())]

    def combats(self) -> list[Combat]:
        return [model.harmonize for model in self.models.values() if model.harmonize]

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), "outcome", "search"]

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        if ("outcome" in written) == ("outcomes" in written):
            raise ValueError("give either `outcome:` or `outcomes:`")
        if "search" in written and isinstance(models := written.get("models", {}), dict):
            if "search" in models:
                raise ValueError("`search:` is short for a model named search; rename the other")
            written["models"] = models | {"search": {"search": written.pop("search")}}
        if isinstance(sites := written.get("sites"), dict) and not sites.get("train"):
            written.setdefault("validation", "none")
        outcomes = [written.pop("outcome")] if "outcome" in written else written["outcomes"]
        if isinstance(outcomes, dict):
            outcomes = [
                {"name": name, **(value if isinstance(value, dict) else {"column": value})}
                for name, value in outcomes.items()
            ]
        return written | {"outcomes": outcomes}

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_outcomes(self.outcomes)
        check_distinct("model", list(self.models))
        check_saved(self)
        check_models(self)
        check_validation(self)
        return self
