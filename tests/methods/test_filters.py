"""The filter selectors across sites, against references on the pooled rows."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy, ttest_ind_from_stats
from skfeature.function.information_theoretical_based import CMIM, LCSI
from skfeature.function.similarity_based.fisher_score import fisher_score
from skfeature.function.similarity_based.reliefF import reliefF
from skfeature.function.statistical_based.gini_index import gini_index
from skfeature.function.statistical_based.t_score import t_score
from sklearn.feature_selection import VarianceThreshold, chi2, f_classif
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from fedmarker.errors import FedmarkerError
from fedmarker.methods.filters import correlation
from fedmarker.methods.filters.catalog import RANKINGS
from fedmarker.methods.filters.relief import SumNeighbourGaps
from fedmarker.methods.linear_loss import Gram
from fedmarker.methods.view import Frame
from tests.support import cohort, plan_for, run, run_recorded

COUNT = 6
SUMS = [name for name in RANKINGS if name != "relf"]
THREE = {"column": "y", "classes": ["0", "1", "2"]}


def three_classes(seed, sizes=(60, 45, 50), features=20):
    table = cohort(seed, sizes, features)
    table.loc[(table.x5 > table.x5.quantile(0.7)) & (table.site != "b"), "y"] = 2
    return table


def selected(table, chains, **more):
    """By name, the places of the columns that each chain of selectors keeps."""
    models = {name: {"inputs": {"columns": ["x*"]}, "select": own} for name, own in chains.items()}
    more = {"validation": "none", **({"outcome": THREE} if table.y.max() > 1 else {}), **more}
    results = run(plan_for(train=table.site.unique(), models=models, **more), table).results
    names = list(table.filter(regex="^x"))
    return {name: list(map(names.index, own.features)) for name, own in results.models.items()}


def top(scores):
    return np.argsort(-np.round(scores, 9), kind="stable")[:COUNT].tolist()


def published(levels, y, name):
    """Each criterion as it is defined, from the entropies of tuples."""
    variables = [*levels.T.tolist(), y.tolist()]

    @cache
    def h(*places):
        return entropy(list(Counter(zip(*(variables[p] for p in places), strict=True)).values()))

    def i(a, b, given=()):
        return h(*a, *given) + h(*b, *given) - h(*a, *b, *given) - (h(*given) if given else 0)

    def merit(f):
        c, relevance = (-1,), i((f,), (-1,))
        if not chosen or name == "mim":
            return relevance
        shared = np.array([i((f,), (s,)) for s in chosen])
        within = np.array([i((f,), (s,), c) for s in chosen])
        joint = np.array([i((f, s), c) for s in chosen])
        return {
            "mifs": relevance - shared.sum() / 2,
            "mrmr": relevance - shared.mean(),
            "cife": relevance - shared.sum() + within.sum(),
            "icap": relevance - np.maximum(shared - within, 0).sum(),
            "cmim": min(i((f,), c, (s,)) for s in chosen),
            "jmi": joint.sum(),
            "disr": (joint / [h(f, s, -1) for s in chosen]).sum(),
        }[name]

    chosen = []
    while len(chosen) < COUNT:
        free = (f for f in range(levels.shape[1]) if f not in chosen)
        chosen.append(max(free, key=lambda f: round(merit(f), 11)))
    return chosen


def stump_impurity(column, y):
    tree = DecisionTreeClassifier(max_depth=1).fit(column[:, None], y).tree_
    return (tree.impurity * tree.n_node_samples)[tree.children_left < 0].sum() / len(y)


def welch(z, member):
    moments = [(own.mean(axis=0), own.std(axis=0), len(own)) for own in (z[member], z[~member])]
    return np.abs(ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False).statistic)


def check_against_pooled(table):
    ours = selected(table, {name: [{name: COUNT}] for name in SUMS})
    x, y = table.filter(regex="^x"), table.y.to_numpy()
    z = scale(x.fillna(x.mean()))
    levels, grid = np.digitize(z, [-0.5, 0.5]), np.digitize(z, np.arange(-8, 9) / 4)
    information = ("mim", "mifs", "mrmr", "cife", "icap", "cmim", "jmi", "disr")
    assert ours == {
        **{name: published(levels, y, name) for name in information},
        "chsq": top(chi2(levels, y)[0]),
        "fscr": top(f_classif(z, y)[0]),
        "gini": top([-stump_impurity(column, y) for column in grid.T]),
        "tscr": top(np.max([welch(z, y == label) for label in set(y)], axis=0)),
    }
    options = {"mode": "index", "n_selected_features": COUNT}
    skfeature = {
        "mim": LCSI.lcsi(levels, y, beta=0, gamma=0, **options),
        "mifs": LCSI.lcsi(levels, y, beta=0.5, gamma=0, **options),
        "cife": LCSI.lcsi(levels, y, beta=1, gamma=1, **options),
        "cmim": CMIM.cmim(levels, y, **options),
        "fscr": fisher_score(z, y, mode="index"),
    }
    if y.max() == 1:
        skfeature |= {"gini": gini_index(grid, y, "index"), "tscr": t_score(z, y, "index")}
    for name, order in skfeature.items():
        assert ours[name] == order[:COUNT].tolist(), name


@pytest.mark.parametrize(("seed", "sizes"), [(0, (60, 45, 50)), (1, (90,)), (2, (70, 12, 31, 40))])
def test_sums_choose_the_pooled_features_in_order(seed, sizes):
    check_against_pooled(cohort(seed, sizes, features=20))
    check_against_pooled(three_classes(seed, sizes))


def test_sums_choose_the_pooled_features_of_real_patients(data):
    heart = pd.read_csv(data / "heart/patients.csv").replace({"chol": {0: np.nan}})
    table = heart.loc[:, "age":].add_prefix("x").assign(patient_id=heart.patient_id)
    table = table.assign(site=heart.site, y=heart.disease)
    check_against_pooled(table)
    check_against_pooled(table.assign(y=np.digitize(table.xage, [50, 60])).drop(columns="xage"))


def test_a_search_shares_tables_without_changing_a_choice():
    table, names = cohort(3, features=15), ["jmi", "cmim", "disr", "mrmr", "mifs", "relf", "gini"]

    def aucs(names):
        search = {"select": [{name: 4} for name in names], "classifier": ["logistic"]}
        plan = plan_for({"search": search}, validation={"leave_one_site_out": True})
        return [each.auc for each in run(plan, table).results.models["m"].search.candidates]

    assert aucs(names) == aucs(names[:1]) + aucs(names[:0:-1])[::-1]


def test_fewer_columns_than_asked_for_are_all_kept_in_rank_order():
    table = cohort(0, features=COUNT)
    few = selected(table, {name: [name] for name in RANKINGS})
    best = selected(table, {name: [{name: COUNT - 1}] for name in RANKINGS})
    assert few.pop("mrmr") == list(range(COUNT))
    assert all(len(order) == COUNT and order[:-1] == best[name] for name, order in few.items())
    alone = selected(table.drop(columns=[f"x{i}" for i in range(1, COUNT)]), {n: [n] for n in few})
    assert all(order == [0] for order in alone.values())


@pytest.mark.parametrize("sizes", [(80,), (60, 45, 50)])
def test_relieff_is_the_sum_of_skfeatures_scores_at_each_site(sizes):
    table = cohort(4, sizes, features=20)
    z, y = scale(table.filter(regex="^x")), table.y.to_numpy()
    sites = (table.site == site for site in set(table.site))
    expected = top(sum(reliefF(z[rows], y[rows], mode="raw") for rows in sites))
    assert selected(table, {"m": [{"relf": COUNT}]})["m"] == expected


def test_relieff_weighs_misses_by_class_share_and_copes_with_few_neighbours():
    y = np.repeat([0, 1, 3], [20, 9, 3])
    z, expected = np.random.default_rng(0).normal(size=(len(y), 4)), np.zeros(4)
    for row, label in enumerate(y):
        gaps = np.abs(z - z[row])
        order = np.argsort(gaps.sum(axis=1))[1:]
        for other in set(y):
            weight = -1 if other == label else np.sum(y == other) / np.sum(y != label)
            expected += weight * gaps[order[y[order] == other][:5]].mean(axis=0)
    frame = Frame(**vars(Frame.unlabelled(z, y.astype(str))) | {"labels": y})
    (scores,) = SumNeighbourGaps.model_construct(neighbours=5).over(frame)
    assert scores == pytest.approx(expected)


def test_relieff_says_when_no_site_has_enough_of_two_classes():
    table = cohort(0, (40, 40))
    table["y"] = (table.site == "a").astype(int) ^ table.index.isin([0, 1, 40, 41])
    with pytest.raises(FedmarkerError, match="ReliefF needs a site with 3"):
        selected(table, {"m": ["relf"]})


def test_variance_is_that_before_scaling_even_after_another_selector():
    table = cohort(5, features=12).assign(x2=7.0)
    x = table.filter(regex="^x")
    wide = VarianceThreshold(2.5).fit(x).get_support(indices=True).tolist()
    chains = {"alone": [{"variance": 2.5}], "first": [{"fscr": 8}]}
    ours = selected(table, chains | {"second": [{"fscr": 8}, {"variance": 2.5}]})
    assert 2 < len(wide) < 9
    assert ours["alone"] == wide
    assert ours["second"] == [column for column in ours["first"] if column in wide]
    with pytest.raises(FedmarkerError, match=r"no input left.*variance of 1000 or less"):
        selected(table, {"m": [{"variance": 1000}]})


def uncorrelated(alike):
    kept = []
    for column in range(len(alike)):
        if not alike[column, kept].any():
            kept.append(column)
    return kept


def filtered(table, threshold):
    """The columns kept, and the Gram matrices asked for before the filter has dropped any."""
    plan = plan_for({"select": [{"correlation": threshold}]}, validation="none")
    study, transport = run_recorded(plan, table)
    grams = [task for task in transport.tasks("a") if isinstance(task, Gram)]
    early = [task.columns.tolist() for task in grams if task.view.steps[-1].kind == "standardize"]
    return [int(name[1:]) for name in study.results.models["m"].features], early


def test_correlation_is_pooled_but_sparse_columns_are_voted_on():
    table = cohort(6, features=20)
    expected = uncorrelated(table.filter(regex="^x").corr().abs().to_numpy() > 0.4)
    flag = np.random.default_rng(0).integers(2, size=len(table))
    kept, grams = filtered(table.assign(x20=flag, x21=1 - flag), 0.4)
    assert len(expected) < 18
    assert kept == [*expected, 20]
    assert grams == [list(range(1, 21))]


def test_a_wide_table_releases_votes_and_no_products(monkeypatch):
    monkeypatch.setattr(correlation, "_BATCH", 16)
    table = cohort(7, (20, 14, 14), features=60)
    sites = [own.filter(regex="^x") for _, own in table.groupby("site")]
    votes = sum(len(x) * np.sign(x.corr().abs().to_numpy() - 0.5) for x in sites)
    kept, grams = filtered(table, 0.5)
    assert len(kept) < 55
    assert kept == uncorrelated(votes > 0)
    assert not grams
    pooled = uncorrelated(table.filter(regex="^x").corr().abs().to_numpy() > 0.5)
    assert selected(table.assign(site="a"), {"m": [{"correlation": 0.5}]})["m"] == pooled
