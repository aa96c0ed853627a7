import json
import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from fedmarker.errors import FedmarkerError
from fedmarker.methods.catalog import CLASSIFIERS, SELECTORS
from fedmarker.networks.catalog import NETWORKS
from fedmarker.options import read_options
from fedmarker.planning.schema import study_schema
from fedmarker.study.plan import Plan
from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp
from fedmarker_simulation.recipes.recipe import Recipe

ROOT = Path(__file__).parents[2]
HEAD = "name: n\nsites: {train: [a, 2], validate: [c]}\n"
BASE = yaml.safe_load(HEAD + "outcome: y\nmodels: {m: {inputs: {columns: [age]}}}")
IMAGE = "inputs: {radiomics: original}"


@cache
def validator():
    return Draft202012Validator(json.loads(study_schema()))


def changed(text):
    change = yaml.safe_load(text)
    base = {key: value for key, value in BASE.items() if key + "s" not in change}
    return base | change


def read(written, folder):
    (folder / "study.yaml").write_text(yaml.safe_dump(written, sort_keys=False))
    return read_options(folder / "study.yaml", Plan)


def model(text):
    return f"models: {{m: {{{text}}}}}"


def test_the_published_copy_is_current():
    published = (ROOT / "docs" / "study.schema.json").read_bytes()
    assert published == study_schema(), "Run `fedmarker study schema --out docs/study.schema.json`."
    Draft202012Validator.check_schema(json.loads(published))


def test_it_has_the_fields_docstrings():
    keys = validator().schema["properties"]
    assert keys["min_cell"]["description"].startswith("The fewest patients")
    assert keys["min_cell"]["default"] == 3


@pytest.mark.parametrize("name", RecipeName)
def test_recipes_pass(name):
    for scale in Scale:
        for set_up in SetUp:
            validator().validate(yaml.safe_load(Recipe(name, scale, set_up).study()))


def test_the_demos_and_the_manuals_plans_pass():
    """A part of a plan is completed first."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *ROOT.glob("../shared/design.md")]
    texts = [path.read_text("utf-8") for path in ROOT.glob("simulation/*/phantoms/*.yaml")]
    for page in pages:
        texts += re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    checked = 0
    for text in texts:
        written = yaml.safe_load(text)
        if isinstance(written, dict) and written.keys() <= set(Plan.known_keys()) - {"columns"}:
            validator().validate(changed(text))
            checked += 1
    assert checked >= 10


@pytest.mark.parametrize(
    "text",
    [
        "outcome: {column: y, positive: yes}",
        "outcomes: {first: y, second: {column: z, at_least: 1}}",
        "outcomes: [y, {column: z, cuts: [1, 50]}]",
        "survival: [{time: t, event: e}]",
        "validation: none",
        "validation: {folds: null}",
        "masking: 'off'",
        "evaluation: {subgroups: [sex, {age: [65]}]}",
        f"search: {{{IMAGE}, select: [none, [{{mrmr: [5, 9]}}, lasso]], robustness: true}}",
        model(f"{IMAGE}, search: {{classifier: [knn, {{logistic: {{C: [1, 2]}}}}]}}"),
        model("search: {inputs: [{radiomics: all}, {columns: [a]}], resample: [none, smote]}"),
        model("search: {inputs: {few: {columns: [a]}}, classifier: {knn: [3, 5]}}"),
        model(f"{IMAGE}, harmonize: none, select: lasso, resample: none, robustness: 0.8"),
        model(f"{IMAGE}, harmonize: {{combat: {{covariates: [age]}}}}, select: {{mrmr: 5}}"),
        model(f"{IMAGE}, classifier: {{mlp: {{hidden_layer_sizes: 8}}}}"),
        model(f"{IMAGE}, classifier: {{random_forest: {{max_features: 0.5}}}}"),
        model("inputs: {radiomics: {parameters: {setting: {binWidth: 5}}}}"),
        model("inputs: {report: {column: text, terms: {mass: [mass, lump], cavity: null}}}"),
        model("network: {restransnet: small}, training: {gradient_penalty: true}"),
        model("network: {resnet18: {pretrained: false}}, training: {early_stopping: 5}"),
        model("network: restransnet, privacy: {epsilon: 8, delta: 1e-5}"),
        *(model(f"{IMAGE}, classifier: {name}") for name in CLASSIFIERS),
        *(model(f"{IMAGE}, select: [{name}]") for name in SELECTORS),
    ],
)
def test_what_the_plan_takes_passes(tmp_path, text):
    read(changed(text), tmp_path)
    validator().validate(changed(text))


def test_networks_and_files_pass():
    others = ["file: a.fedmarker", "inputs: {radiomics: params.yaml}"]
    for text in [*others, *(f"network: {name}" for name in NETWORKS)]:
        validator().validate(changed(model(text)))


@pytest.mark.parametrize(
    "text",
    [
        "validaton: none",
        "validation: nine",
        "validation: {folds: 1}",
        "seed: many",
        "outcome: {colum: y}",
        model(f"{IMAGE}, classifier: logistc"),
        model(f"{IMAGE}, classifier: {{logistic: {{c: 1}}}}"),
        model(f"{IMAGE}, classifier: {{logistic: {{C: [1, 2]}}}}"),
        model(f"{IMAGE}, classifer: logistic"),
        model("inputs: {radiomics: wavlet}"),
        model("network: restransnet, training: {gradient_penalty: maybe}"),
        f"search: {{{IMAGE}, classifier: [knn, logistc]}}",
    ],
)
def test_what_the_plan_refuses_fails(tmp_path, text):
    with pytest.raises(FedmarkerError, match="needs fixing"):
        read(changed(text), tmp_path)
    assert not validator().is_valid(changed(text))
