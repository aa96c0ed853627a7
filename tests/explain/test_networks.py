import numpy as np
import pytest
import torch
from scipy.ndimage import distance_transform_edt
from sklearn.metrics import roc_auc_score

from fedmarker.files import default_cache
from fedmarker.networks.catalog import NETWORKS
from fedmarker.networks.runtime import initial_parameters, runtime_for
from fedmarker.study.network_model import NetworkModel
from fedmarker_client.explain.activations import activations
from fedmarker_client.explain.cohort import explain_all, outlines
from fedmarker_client.prediction import table_scorers
from tests.explain.studies import RIM_MM, explain, rim_cohort
from tests.networks.scans import network_plan
from tests.support import run

TRAINING = {"rounds": 12, "batch_size": 8, "optimizer": "adam"}
CROP = {"size": 32, "slices": 2}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return rim_cohort(tmp_path_factory.mktemp("rim"))


@pytest.fixture(scope="module")
def model(table):
    return run(network_plan(TRAINING, model={"crop": CROP}), table).models["m"]


def scorers(folder, model, rows):
    rows.to_csv(folder / "rows.csv", index=False)
    sites = table_scorers(model, folder / "rows.csv", site=None, homes=[], cache=default_cache())
    return [scorer for _, scorer in sites]


def rim_ratios(folder, model, table):
    """For CAM and SHAP: the rim's share of the positive, and of the net, values over that of area.

    SHAP scales with a voxel's distance from the background, so even random weights give the rim
    large values, but of either sign.
    """
    new, ratios = table[table.site == "c"], []
    for each in explain_all(scorers(folder, model, new[new.y == 1]), scorers(folder, model, new)):
        tumour = outlines(each.scorer, each.row, each.view.layout.source)[0, 0] > 0.5
        rim = tumour & (distance_transform_edt(tumour) <= RIM_MM)
        maps = each.explanation.maps
        both = [own.sum(axis=(0, 1)) for own in (maps.cam, maps.shap)]
        positive = [own.clip(0)[rim].sum() / own.clip(0).sum() for own in both]
        net = [own[rim].sum() / np.abs(own).sum() for own in both]
        ratios.append(np.array([positive, net]) / rim.mean())
    return np.mean(ratios, axis=0)


def test_maps_point_to_the_rim_until_the_weights_are_randomised(tmp_path, model, table):
    new = table[table.site == "c"]
    assert roc_auc_score(new.y, scorers(tmp_path, model, new)[0].scores()) > 0.9
    trained = rim_ratios(tmp_path, model, table)

    (predictor,) = model.predictors
    (step,) = predictor.view.steps
    step = step.model_copy(update={"parameters": initial_parameters(step.blueprint, 1)})
    predictor = predictor.model_copy(update={"view": predictor.view.with_steps(step)})
    random = rim_ratios(tmp_path, model.model_copy(update={"predictors": (predictor,)}), table)
    print(f"Rim over area, trained:\n{trained}\nand random:\n{random}")
    assert (trained > 2.5).all()
    assert (random < trained / 1.5).all() and (np.abs(random[1]) < 1).all()


def test_expected_gradients_sum_to_the_distance_from_the_background(tmp_path, model, table):
    others = table[table.site == "a"]
    scores, folder = explain(tmp_path, model, table[table.site == "c"][:2], others)
    background = scorers(tmp_path, model, others)[0].scores().mean()
    for patient, score in zip(scores.patient_id, scores.score, strict=True):
        found = np.load(next(folder.glob(f"{patient}-*/*.npz")))
        assert found["score"] == pytest.approx(score) and found["base"] == pytest.approx(background)
        assert abs(score - background) > 0.2
        assert found["shap"].sum() == pytest.approx(score - background, abs=0.03)


@pytest.mark.parametrize("options", [{"inputs": {"columns": ["x*"]}}, {"harmonize": "combat"}])
def test_so_they_do_for_joint_and_harmonized_networks_of_three_classes(tmp_path, table, options):
    table = table.assign(y=np.where(table.index % 4 == 0, 2, table.y))
    options = {"crop": {"size": 16, "spacing_mm": 2, "slices": 2}, **options}
    outcome = {"column": "y", "classes": [0, 1, 2]}
    plan = network_plan({"batch_size": 8}, model=options, outcome=outcome, min_cell=1)
    model = run(plan, table).models["m"]
    (own,), (others,) = (scorers(tmp_path, model, table[part]) for part in (np.s_[1:2], np.s_[2:6]))
    distances = own.scores()[0] - others.scores().mean(axis=0)
    found = [each.explanation for each in explain_all([own], [others])]
    sums = [each.scan_share + each.table_share for each in found]
    np.testing.assert_allclose(sums, distances, atol=0.05 * np.abs(distances).max())
    if "inputs" in options:
        assert found[0].table.names == ["x0", "x1", "x2"] and found[0].table.shares.all()
        np.testing.assert_allclose(found[0].table.values, table.loc[1, ["x0", "x1", "x2"]].tolist())


CUBE = {"dims": 3, "size": 16}
SMALL = [
    ({"restransnet": {"preset": "small"}}, CUBE),
    ({"dual_resnet18": "small"}, {**CUBE, "size": 18, "whole_scan": True}),
    ({"vit": {"preset": "tiny", "patch": 8}}, CUBE),
    ({"vit": {"preset": "tiny", "pretrained": True}}, {"size": 32}),
    ({"attention_cnn": {}}, {"size": 32}),
    ({"resnet18": {}}, {"size": 32}),
]
HEAVY = [({name: {}}, {"size": 32}) for name in ("resnet50", "densenet121", "senet154")]


def test_the_catalog_is_covered():
    assert {name for network, _ in SMALL + HEAVY for name in network} == set(NETWORKS)


@pytest.mark.parametrize(
    ("network", "crop"), [*SMALL, *(pytest.param(*case, marks=pytest.mark.slow) for case in HEAVY)]
)
def test_every_network_yields_maps(network, crop):
    blueprint = NetworkModel.model_validate({"network": network, "crop": crop}).blueprint()
    torch.manual_seed(0)
    built = runtime_for(blueprint, "cpu").network.eval()
    channels, size, dims = blueprint.shape
    views = torch.rand(1, channels, *[size] * dims) * 2 - 1
    found = activations(built, lambda own: built(own[:, 0]).sigmoid(), views)
    assert found.cam.shape == views.shape and len(found.features) == 2
    assert all(own.std() > 1e-3 * np.abs(own).max() > 1e-12 for own in found.cam[0])
    assert channels == 1 or not np.allclose(*found.cam[0], atol=0)
