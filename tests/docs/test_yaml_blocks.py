import shutil

import pytest
import yaml

from fedmarker.errors import FedmarkerError
from fedmarker.features.parameters import native_settings
from fedmarker.options import checked, read_options, read_yaml
from fedmarker.study.network_model import NetworkModel
from fedmarker.study.plan import Plan
from fedmarker.study.table_model import TableModel
from fedmarker_client.home import SiteSettings
from tests.docs.pages import PAGES, ROOT, fences, place

SAVED = ROOT / "tests/released/0.2.0/models/radiomics.fedmarker"
BLOCKS = {place(page, b): b.content for page in PAGES for b in fences(page, "yaml", "yml")}
TABLE_MODEL = {"inputs": {"radiomics": "original", "columns": ["age", "sex", "stage"]}}
NETWORK = {"network": "restransnet"}


def as_plan(part):
    """A part of a plan or of a model, within the least that makes it a plan."""
    if "name" in part:
        return part
    if part.keys() <= set(TableModel.known_keys()):
        part = {"models": {"m": TABLE_MODEL | part}}
    elif part.keys() <= set(NetworkModel.known_keys()):
        part = {"models": {"m": NETWORK | part}}
    plan = {"name": "example", "sites": {"train": ["a", "b", "c"], "validate": ["d"]}}
    if "outcomes" not in part:
        plan["outcome"] = {"column": "y"}
    return plan | {"models": {"radiomics": TABLE_MODEL, "deep": NETWORK}} | part


def validate(text, folder):
    (path := folder / "block.yaml").write_text(text, "utf-8")
    written = read_yaml(path)
    if written.keys() & {"imageType", "featureClass", "setting"}:
        return native_settings(written, "the block")
    if written.keys() & {"policy", "labels", "table", "device", "cache"}:
        return checked({"table": "patients.csv"} | written, SiteSettings, "the block")
    plan = as_plan(written)
    for model in plan.get("models", {}).values():
        if "file" in model:
            (folder / model["file"]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SAVED, folder / model["file"])
    path.write_text(yaml.safe_dump(plan, sort_keys=False), "utf-8")
    return read_options(path, Plan)


@pytest.mark.parametrize("where", BLOCKS)
def test_every_yaml_block_is_accepted(where, tmp_path):
    assert validate(BLOCKS[where], tmp_path)


@pytest.mark.parametrize(
    "text", ["classifier: logistik", "crop: {sise: 3}", "policy: {min_cel: 3}", "modles: {}"]
)
def test_a_wrong_block_is_noticed(text, tmp_path):
    with pytest.raises(FedmarkerError):
        validate(text, tmp_path)
