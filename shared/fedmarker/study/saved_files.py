"""The coordinator's side of a saved model: from `file:` to the plan, and on to the results."""

from contextvars import Context
from pathlib import Path
from typing import Any

from pydantic import Field

from fedmarker.errors import FedmarkerError
from fedmarker.files import file_digest
from fedmarker.methods.view import Layout
from fedmarker.options import SETTINGS_FOLDER, Options
from fedmarker.study.model_file import ModelFile, Predictor
from fedmarker.study.names import Name
from fedmarker.study.origin import Origin
from fedmarker.study.plan import Plan
from fedmarker.study.saved_model import SavedInputs, SavedModel, SavedOutcome


class FileEntry(Options):
    """A model that was trained elsewhere, to validate as it is."""

    file: str = Field(min_length=1)
    """Its path from the study file."""
    outcomes: tuple[Name, ...] = ()


def read_entry(written: dict[str, Any]) -> SavedModel:
    entry, folder = FileEntry.model_validate(written), SETTINGS_FOLDER.get()
    if folder is None:
        raise ValueError("only a study file may name a model file")
    path = (folder / entry.file).absolute()
    try:
        file = Context().run(ModelFile.read, path)  # no folder, so it can name no other file
    except OSError as error:
        raise ValueError(
            f"{path} cannot be read ({error.strerror}). Give its path from the study file"
        ) from error
    predicts = zip(file.predictors, file.card.outcomes, strict=True)
    fields = {
        "outcomes": entry.outcomes,
        "sha256": file_digest(path),
        "name": file.predictors[0].view.model,
        "card": file.card,
        "predicts": [_outcome(*each) for each in predicts],
        "reads": [_inputs(layout, file) for layout in layouts_of(file)],
    }
    return SavedModel.at(path, fields)


def layouts_of(file: ModelFile) -> tuple[Layout, ...]:
    views = (view for each in file.predictors for view in each.view.with_feeding())
    return tuple({view.layout.content_key: view.layout for view in views}.values())


def open_saved(plan: Plan, name: str) -> ModelFile:
    """With the plan's outcomes alone, under the plan's names."""
    model = plan.saved()[name]
    file = ModelFile.read(model.path)
    if file_digest(model.path) != model.sha256:
        raise FedmarkerError(f"{model.path} has changed since the run began. Run it again.")
    by_name, predictors = {each.view.outcome: each for each in file.predictors}, []
    matched = model.matched(plan.outcomes)
    for key, outcome in matched.items():
        own = by_name[outcome.name]
        view = own.view.model_copy(update={"model": name, "outcome": key})
        classes = dict(zip(plan.outcome(key).class_names, own.classes.values(), strict=False))
        predictors.append(own.model_copy(update={"view": view, "classes": classes}))
    outcomes = tuple(each.description for each in matched.values())
    card = file.card.model_copy(update={"outcomes": outcomes})
    return file.model_copy(update={"card": card, "predictors": tuple(predictors)})


def origin_of(plan: Plan, name: str) -> Origin | None:
    if not (model := plan.saved().get(name)):
        return None
    card = model.card
    return Origin(
        **card.model_dump(include={"study", "plan_hash", "version", "synthetic", "training_sites"}),
        sha256=model.sha256,
        outcomes={key: own.description for key, own in model.matched(plan.outcomes).items()},
        epsilon=card.privacy.epsilon if card.privacy else None,
        not_external=[site for site in plan.sites.all if model.trained_as(site)],
    )


def check_apart(plan: Plan, out: Path) -> None:
    """A run moves the earlier outputs of its folder aside, which must not befall its input."""
    models = (out / "models").resolve()
    for path in (model.path for model in plan.saved().values()):
        places = (path.parent.resolve(), path.resolve().parent)
        if any(place.is_relative_to(models) for place in places):
            raise FedmarkerError(
                f"{path} is among the outputs in {out}, which this run would move aside. "
                "Give another folder as --out."
            )


def _outcome(predictor: Predictor, description: str) -> SavedOutcome:
    return SavedOutcome(
        name=predictor.view.outcome,
        description=description,
        classes=tuple(predictor.classes),
        shares=predictor.shares,
        view=predictor.view.content_key,
    )


def _inputs(layout: Layout, file: ModelFile) -> SavedInputs:
    needed = {name for each in file.predictors for name in each.needed_columns()}
    groups = (layout.inputs, layout.covariates)
    return SavedInputs(
        scan=layout.source,
        numbers=tuple(dict.fromkeys(n for g in groups for n in g.numbers if n in needed)),
        categories={n: own for g in groups for n, own in g.categories.items() if n in needed},
        scanner=layout.batch,
        text=layout.report,
    )
