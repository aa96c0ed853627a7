"""What a plan of saved models must be like. Each fault is a ValueError that gives the fix."""

from typing import TYPE_CHECKING

from fedmarker.options import unknown
from fedmarker.study.saved_model import SavedModel
from fedmarker.tables.rows import name_key

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan


def check_saved(plan: "Plan") -> None:
    if not (saved := plan.saved()):
        if not plan.sites.train:
            raise ValueError("name the sites that train the models, as `sites: {train: [A, B]}`")
        return
    if new := [name for name in plan.models if name not in saved]:
        raise ValueError(
            f"a study trains models or validates saved ones, but not both. Train {new[0]} in a "
            "study of its own, and then name its file here"
        )
    if plan.sites.train or not plan.sites.validate_:
        raise ValueError("saved models are not trained again; write `sites: {validate: [A, B]}`")
    if len(plan.splits((0,))) > 1:
        raise ValueError("saved models are only validated externally; drop `validation`")
    if plan.columns:
        raise ValueError("a saved model has its own levels and bounds; drop `columns`")
    for name, model in saved.items():
        _check_outcomes(plan, name, model)


def _check_outcomes(plan: "Plan", name: str, model: SavedModel) -> None:
    matched, keys = model.matched(plan.outcomes), [outcome.key for outcome in plan.outcomes]
    for key in model.outcomes:
        if key not in keys:
            raise ValueError(f"model {name} has an {unknown('outcome', key, keys)}")
    if not matched or len(matched) < len(model.outcomes):
        raise ValueError(
            f"model {name} predicts {', '.join(each.name for each in model.predicts)}. Give this "
            f"study's outcomes those names, as in {{name: {model.predicts[0].name}, column: C}}"
        )
    for key, own in matched.items():
        classes = plan.outcome(key).class_names
        if len(classes) != len(own.shares):
            raise ValueError(
                f"model {name} predicts {len(own.shares)} classes of {own.description}, but "
                f"outcome {key} has {len(classes)}. Define it with the model's classes"
            )
        theirs = list(map(name_key, own.classes))
        if any(c in theirs and theirs.index(c) != i for i, c in enumerate(map(name_key, classes))):
            raise ValueError(
                f"list the classes of outcome {key} in the order of model {name}: "
                f"{', '.join(own.classes)}"
            )
