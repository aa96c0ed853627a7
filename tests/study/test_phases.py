"""Several phases and extractors as the inputs of one model."""

import numpy as np
import pandas as pd
import pytest

from fedmarker.errors import FedmarkerError
from fedmarker.features import extract
from fedmarker.federation.wire import decode, encode
from fedmarker.methods.view import Frame
from fedmarker.study.model_file import ModelFile
from fedmarker.study.plan import Plan
from fedmarker.tables.source import TableSource
from fedmarker_client.snapshot import Snapshot
from tests.networks.scans import scan_cohort
from tests.support import plan_for, run, score_tables

INPUTS = {"radiomics": {"set": "original", "mode": "3d"}, "phases": ["Plain", "portal"]}
PLAN = plan_for(
    {"inputs": INPUTS, "harmonize": "none", "select": [{"mrmr": 3}]}, train="ab", validate="c"
)


@pytest.fixture
def table(tmp_path):
    """Only the portal phase shows the outcome."""
    table = scan_cohort(tmp_path, sizes=(30, 20, 20)).rename(columns={"image": "image_portal"})
    other = table.sample(frac=1, random_state=0)
    return table.assign(image_plain=other["image_portal"].values, mask_plain=other["mask"].values)


def test_each_phase_gives_its_own_features_and_predict_reads_them(table, tmp_path):
    table.loc[0, "image_plain"] = ""
    study = run(PLAN, table)
    assert study.results.models["m"].features[0].startswith("portal_original_")
    assert study.results.sites["a"].excluded == {"no_image": 1}

    model = decode(encode(study.models["m"]), ModelFile)
    table[1:3].to_csv(tmp_path / "new.csv", index=False)
    scored = score_tables(model, tmp_path / "new.csv", site=None, homes=[], cache=tmp_path)
    for (_, scores), row in zip(scored, table[1:3].itertuples(), strict=True):
        phases = extract(row.image_plain, row.mask_plain), extract(row.image_portal, row.mask)
        frame = Frame.unlabelled(
            np.array([[v for p in phases for v in p.values()]]), np.array(["a"])
        )
        for step in model.predictors[0].view.steps:
            frame = frame.after(step)
        assert scores == pytest.approx(frame.values[0])


def test_an_approval_is_bound_to_every_phase(table, tmp_path):
    def snapshot(rows):
        rows.to_csv(tmp_path / "patients.csv", index=False)
        return Snapshot.of(
            Plan.model_validate(PLAN), TableSource(path=tmp_path / "patients.csv").read()
        )

    changed = pd.concat([table[:1].assign(image_plain=table["image_plain"][1]), table[1:]])
    assert snapshot(table).distance(snapshot(changed)) == 1


def test_a_missing_phase_does_not_fall_back_to_another(table):
    with pytest.raises(FedmarkerError, match="image_plain"):
        run(PLAN, table.rename(columns={"image_plain": "image"}))
