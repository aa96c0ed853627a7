"""Tree models against their libraries, and what their leaves cover."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fedmarker.errors import LocalError
from fedmarker.federation.envelope import Reply
from fedmarker.federation.wire import decode, encode
from fedmarker.methods.scale import Standardize
from fedmarker.methods.trees.adaboost import _total_vote
from fedmarker.methods.trees.catalog import TREES
from fedmarker.methods.trees.decision_tree import CountInLeaves
from fedmarker.methods.trees.growing import Grown, GrowTrees
from fedmarker.methods.trees.model import BINS, EDGES, LEAF, Trees, gridded
from fedmarker.methods.trees.walks import prune
from fedmarker.methods.view import Frame, Layout, View
from tests.support import cohort, inputs, plan_for, run, run_recorded, transform

FEW = {"n_estimators": 10}
LIBRARIES = [
    ("decision_tree", DecisionTreeClassifier, {"max_depth": 12}),
    ("random_forest", ensemble.RandomForestClassifier, FEW),
    ("random_forest", ensemble.RandomForestClassifier, FEW | {"max_features": 0.5, "max_depth": 3}),
    ("extra_trees", ensemble.ExtraTreesClassifier, FEW | {"criterion": "entropy"}),
    ("adaboost", ensemble.AdaBoostClassifier, FEW),
    ("gradient_boosting", ensemble.GradientBoostingClassifier, FEW | {"min_samples_leaf": 10}),
    ("xgboost", XGBClassifier, FEW),
    ("lightgbm", LGBMClassifier, FEW),
    ("lightgbm", LGBMClassifier, FEW | {"class_weight": "balanced", "reg_lambda": 2.0}),
    ("random_forest", ensemble.RandomForestClassifier, FEW | {"class_weight": "balanced"}),
]


def patients(classes=2, seed=0, **more):
    table = cohort(seed, **more)
    table["y"] = np.where(table.x3 > table.x3.quantile(0.75), classes - 1, table.y)
    return table


def plan(name, options, classes=2, model=None, **more):
    if classes > 2:
        more["outcome"] = {"column": "y", "classes": list(range(classes))}
    model = {"classifier": {name: options}, **(model or {})}
    return plan_for(model, **{"validation": "none"} | more)


def few(name):
    return {} if name == "decision_tree" else FEW


def codes_of(study, table):
    return gridded(transform(study, table, through=Standardize))


def trees_of(study):
    return study.models["m"].predictors[0].view.steps[-1]


def leaf_sizes(trees, codes):
    own_column = trees.model_copy(update={"values": np.eye(len(trees.values), dtype=np.float32)})
    return own_column.total(codes).sum(axis=0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "library", "options"), LIBRARIES)
def test_one_site_equals_the_library_on_gridded_values(name, library, options, classes):
    table, unseen = patients(classes, sizes=[150]), patients(seed=1)
    study = run(plan(name, options, classes, train="a", min_cell=1), table)
    reference = library(random_state=0, **options).fit(codes_of(study, table), table.y)
    expected = reference.predict_proba(codes_of(study, unseen))
    if name == "adaboost":  # scikit-learn divides the votes by their total
        scale = reference.estimator_weights_.sum() * (classes - 1) ** 2 / classes
        expected = softmax(np.log(expected) * scale, axis=1)
    np.testing.assert_allclose(transform(study, unseen), expected[:, classes == 2 :], atol=1e-5)


@pytest.mark.parametrize(
    ("classes", "options"), [(2, {}), (3, {"criterion": "entropy", "class_weight": "balanced"})]
)
def test_a_tree_across_sites_equals_the_pooled_one(classes, options):
    options = options | {"max_depth": 4, "min_samples_leaf": 15}
    table = patients(classes, sizes=[150, 100, 120])
    study = run(plan("decision_tree", options, classes, min_cell=1), table)
    reference = DecisionTreeClassifier(**options).fit(codes_of(study, table), table.y)
    expected = reference.predict_proba(codes_of(study, table))[:, classes == 2 :]
    np.testing.assert_allclose(transform(study, table), expected, atol=1e-6)


@pytest.mark.parametrize("smote", [False, True])
@pytest.mark.parametrize("name", TREES)
def test_leaves_cover_min_cell_patients_and_hold_no_value_of_theirs(name, smote):
    table = patients(3)
    model = {"resample": "smote"} if smote else {}
    study, transport = run_recorded(plan(name, few(name), 3, model, min_cell=5), table)
    codes, trees = codes_of(study, table), trees_of(study)
    assert len(trees.values) > 3
    assert leaf_sizes(trees, codes).min() >= 5
    released = [
        leaf_sizes(answer.trees, codes[table.site == site]).min()
        for _, replies in transport.rounds
        for site, reply in replies.items()
        for answer in decode(reply, Reply).answers
        if isinstance(answer, Grown)
    ]
    assert name == "decision_tree" or min(released) >= 5

    saved = encode(study.models["m"])
    for values in (inputs(study, table), transform(study, table, through=Standardize)):
        assert not any(value.tobytes() in saved for value in values.ravel())
        assert not np.isin(values.astype(np.float32), trees.values).any()
    assert not any(row.tobytes() in saved for row in codes)
    scores = transform(study, table)
    np.testing.assert_allclose(scores.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(transform(study, table[7:8]), scores[7:8])


@pytest.mark.parametrize("name", TREES)
def test_one_column_a_site_of_one_class_and_a_site_left_out(name):
    table = cohort(0, sizes=(60, 50, 40, 12), signal=2.5, features=3)
    table["x0"] = table.y * 2.5 + np.random.default_rng(0).normal(size=len(table))
    table = table[(table.site != "d") | (table.y == 0)]
    options = few(name) | {"class_weight": "balanced"}
    model = {"inputs": {"columns": ["x0"]}}
    study = run(plan(name, options, 2, model, train="abcd", validation="leave_one_site_out"), table)
    assert study.results.models["m"].cv.auc > 0.85


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_pruning_leaves_enough_counted_rows_in_each_leaf(seed, least):
    rng = np.random.default_rng(seed)
    codes, counted = rng.integers(BINS, size=(80, 4), dtype=np.uint8), rng.random(80) < 0.6
    tree = DecisionTreeClassifier(random_state=0).fit(codes, rng.integers(2, size=80)).tree_
    nodes = np.array([tree.children_left, tree.children_right, tree.feature, tree.threshold])
    columns, cuts, leaves, sums = prune(
        nodes.astype(np.int64), codes, counted, least, counted[:, None].astype(float)
    )
    numbered = Trees.of([(columns, cuts, np.arange(len(sums))[:, None])])
    np.testing.assert_array_equal(numbered.total(codes)[:, 0], leaves)
    np.testing.assert_array_equal(sums[:, 0], np.bincount(leaves, counted))
    assert sums.min() >= least


@pytest.mark.parametrize(
    ("columns", "leaves"), [([0, LEAF], 1), ([2, LEAF, LEAF], 2), ([0, LEAF, LEAF], 1), ([-2], 1)]
)
def test_damaged_trees_are_refused(columns, leaves):
    trees = Trees.of([(columns, np.zeros(len(columns)), np.zeros((leaves, 1)))])
    with pytest.raises(LocalError, match="damaged"):
        trees.total(np.zeros((1, 2), np.uint8))


def test_the_grid_of_saved_models_stays_as_it_is():
    upper = [8, 16, 24, 32, 40, 49, 58, 67, 78, 89, 101, 115, 132, 153, 186]
    assert (EDGES * 100).round().tolist() == [*(-edge for edge in upper[::-1]), 0, *upper]


VIEW = View(model="m", outcome="y", layout=Layout())


def site_with(values, labels, real):
    frame = Frame.unlabelled(np.array(values, float)[:, None], np.full(len(values), "a"))
    frame = replace(frame, labels=np.array(labels, np.int8), real=np.array(real, bool))
    settings = SimpleNamespace(min_cell=3, sites=SimpleNamespace(train="ab"))
    return SimpleNamespace(name="a", plan=settings, training=lambda view: frame)


def test_a_site_withholds_its_counts_in_a_leaf_of_too_few():
    site = site_with([-1, -1, 1, 1, 1], [0, 1, 0, 1, 1], [1] * 5)
    tree = Trees.of([([0, LEAF, LEAF], [BINS // 2, 0, 0], np.array([[1], [2]]))])
    (tables,) = CountInLeaves(view=VIEW, tree=tree).run(site)
    assert tables.sum(axis=(2, 3)).T.tolist() == [[0, 0], [1, 2]]


@pytest.mark.parametrize("name", TREES)
def test_a_site_grows_trees_only_on_enough_real_patients(name):
    task = GrowTrees(view=VIEW, grower=TREES[name](), count=20, rows=12.0)
    values, labels = [-1, -1, -1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1]
    assert task.run(site_with(values, labels, [1, 0, 0, 1, 0, 0, 0])).trees is None
    trees = task.run(site_with(values, labels, [1, 1, 0, 1, 1, 1, 1])).trees
    assert (trees.columns == LEAF).all()


@pytest.mark.parametrize(("written", "tried"), [("1", 1), ("1.0", 9), (".5", 4), ("sqrt", 3)])
def test_max_features_reads_as_in_scikit_learn(written, tried):
    forest = TREES["random_forest"](max_features=written)
    task = decode(encode(GrowTrees(view=VIEW, grower=forest, count=1, rows=1.0)), GrowTrees)
    assert task.grower._columns_tried(9) == tried


def test_adaboost_counts_one_vote_for_each_tree_of_any_shape():
    shapes = {2.0: [0, 0, LEAF, LEAF, LEAF], 0.5: [LEAF], 4.0: [0, LEAF, 0, LEAF, LEAF]}
    parts = [
        (nodes, np.zeros(len(nodes)), np.full((nodes.count(LEAF), 1), -vote))
        for vote, nodes in shapes.items()
    ]
    assert _total_vote(Trees.of(parts)) == 6.5
