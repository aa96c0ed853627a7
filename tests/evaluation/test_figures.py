import dcurves
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.proportion import proportion_confint

from fedmarker.evaluation.auc import Stratum, stratified_auc
from fedmarker.evaluation.curves import MAX_POINTS, roc_curve
from fedmarker.evaluation.figures import Tables, figures_of
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.evaluation.histogram import Groups
from fedmarker.evaluation.performance import summarize
from fedmarker.evaluation.random_effects import random_effects
from fedmarker.study.results import Metrics
from tests.evaluation.simulated import held_out, performance
from tests.support import cohort, plan_for, run, transform

REAL = {
    "heart": ("disease", ["age", "sex", "cp", "thalach", "exang", "oldpeak"]),
    "tcga-brca": ("E", ["age_at_index", "race_white", "ajcc_pathologic_t_T2"]),
    "loris": ("Response", ["TMB", "Albumin", "NLR", "Age"]),
}


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


def spread(estimate):
    return [estimate.value, *estimate.ci]


def assert_on_curve(curve, x, y):
    points = np.column_stack([x, y])
    assert len(curve) == len(points) <= MAX_POINTS or 100 < len(curve) <= MAX_POINTS < len(points)
    assert np.abs(np.array(curve)[:, None] - points).sum(axis=2).min(axis=1).max() < 1e-9
    close([curve[0], curve[-1]], points[[0, -1]])


def assert_equal_references(figures, y, score, called):
    confusion = metrics.confusion_matrix(y, called)
    (tn, fp), (fn, tp) = confusion
    found = figures.classification
    assert found.confusion == confusion.tolist()
    for estimate, hits, misses in [
        (found.accuracy, tp + tn, fp + fn),
        (found.sensitivity, tp, fn),
        (found.specificity, tn, fp),
        (found.precision, tp, fp),
    ]:
        wilson = proportion_confint(hits, hits + misses, method="wilson")
        close(spread(estimate), [hits / (hits + misses), *wilson])
    close(found.f1.value, metrics.f1_score(y, called))

    assert_on_curve(figures.roc, *metrics.roc_curve(y, score, drop_intermediate=False)[:2])
    precision, recall, _ = metrics.precision_recall_curve(y, score)
    assert_on_curve(figures.precision_recall.curve, recall[-2::-1], precision[-2::-1])
    average = metrics.average_precision_score(y, score)
    close(figures.precision_recall.average_precision.value, average)
    cut = np.sort(score)[-y.sum()]
    hits = y[score > cut].sum() + y[score == cut].mean() * (y.sum() - (score > cut).sum())
    close(figures.precision_recall.break_even.value, hits / y.sum())

    found, x, family = figures.calibration, logit(score), sm.families.Binomial()
    slope = sm.GLM(y, sm.add_constant(x), family).fit(tol=1e-13)
    large = sm.GLM(y, np.ones(len(y)), family, offset=x).fit(tol=1e-13)
    close(spread(found.slope), [slope.params[1], *slope.conf_int()[1]])
    close(spread(found.intercept), [large.params[0], *large.conf_int()[0]])
    brier, error = metrics.brier_score_loss(y, score), stats.sem((y - score) ** 2)
    close(spread(found.brier), [brier, *stats.norm.interval(0.95, brier, error)])
    rows = pd.DataFrame({"y": y, "score": score})
    bins = rows.groupby(pd.qcut(score, min(len(y) // 10, 10), duplicates="drop"), observed=True)
    close([(own.observed.value, own.predicted) for own in found.curve], bins.mean())

    found = figures.decision_curve
    curves = dcurves.dca(rows, "y", ["score"], thresholds=found.thresholds).groupby("model")
    close(found.model, curves.get_group("score").net_benefit)
    close(found.treat_all, curves.get_group("all").net_benefit)
    assert_distribution(figures.distribution, [score[y == 0], score[y == 1]])
    assert not figures.approximate


def assert_distribution(found, classes):
    close([box.quartiles for box in found.boxes], [np.percentile(s, [25, 50, 75]) for s in classes])
    assert_tests(found, classes)


def assert_tests(found, classes):
    close([found.anova.f, found.anova.p], stats.f_oneway(*classes))
    tukey = stats.tukey_hsd(*classes)
    expected = [tukey.statistic, *tukey.confidence_interval(), tukey.pvalue]
    assert len(found.tukey) == len(classes) * (len(classes) - 1) // 2
    for pair in found.tukey:
        close([*spread(pair.difference), pair.p], [each[pair.classes[::-1]] for each in expected])


@pytest.mark.parametrize("name", REAL)
def test_real_studies_equal_the_references_on_the_pooled_rows(data, name, monkeypatch):
    saved = []
    save = HeldOut.save

    def watch(held, site, *key):
        saved.append((site.name, held))
        save(held, site, *key)

    monkeypatch.setattr(HeldOut, "save", watch)
    outcome, columns = REAL[name]
    table = pd.read_csv(data / name / "patients.csv").rename(columns={outcome: "y"})
    table = table.dropna(subset="y")[["patient_id", "site", "y", *columns]]
    sites = table.site.value_counts().index.tolist()
    plan = plan_for({"inputs": {"columns": columns}}, train=sites[:2], validate=sites[2:])
    study = run(plan | {"min_cell": 1}, table)
    model, held = study.results.models["m"], dict(saved)

    outside = table[table.site.isin(sites[2:])]
    y, score = outside.y.to_numpy(int), transform(study, outside)[:, 0].round(14)
    assert_equal_references(model.external, y, score, score >= model.threshold)
    pooled = stratified_auc([Stratum.of(score[y == 0], score[y == 1])])
    close(model.external.pooled_auc, metrics.roc_auc_score(y, score))
    close(model.external.pooled_auc_ci, pooled.interval())
    own = (outside.site == sites[2]).to_numpy()
    one = model.external.sites[sites[2]]
    assert_equal_references(one, y[own], score[own], score[own] >= model.threshold)

    y, score, called = (
        np.concatenate([getattr(held[site], part).ravel() for site in sites[:2]])
        for part in ("labels", "scores", "called")
    )
    assert_equal_references(model.cv, y.astype(int), score, called)
    close(model.cv.pooled_auc, metrics.roc_auc_score(y, score))
    assert model.cv.pooled_over_folds
    assert not model.external.pooled_over_folds


def test_random_effects_equal_statsmodels():
    rng = np.random.default_rng(0)
    shifts = {"a": 0.2, "b": 1, "c": 1.4, "d": 2, "perfect": 20}
    sites = {
        name: stratified_auc([Stratum.of(rng.normal(size=40), rng.normal(shift, size=30))])
        for name, shift in shifts.items()
    }
    found = random_effects(sites)
    assert found.sites == list("abcd")
    aucs, variances = np.array([(sites[n].value, sites[n].variance) for n in "abcd"]).T
    meta = combine_effects(logit(aucs), variances / (aucs * (1 - aucs)) ** 2, method_re="dl")
    assert meta.tau2 > 0
    expected = [meta.tau2, meta.i2, meta.q, meta.test_homogeneity().pvalue]
    close([found.tau2, found.i2, found.q, found.p], expected)
    close(spread(found.auc), expit([meta.mean_effect_re, *meta.conf_int()[1]]))
    alike = random_effects({"a": sites["a"], "again": sites["a"]})
    close([alike.tau2, alike.i2, alike.auc.value], [0, 0, sites["a"].value])
    assert random_effects({"a": sites["a"]}) is None


def test_several_classes_equal_the_references():
    table = cohort(0, sizes=[90, 90, 60])
    table["y"] = np.array(["p", "q", "r"])[table.y + (table.x4 > 0.3)]
    outcome = {"column": "y", "classes": ["p", "q", "r"]}
    plan = plan_for(train="ab", validate="c", min_cell=1, outcome=outcome)
    study = run(plan, table)
    table = table.query("site == 'c'")
    y, scores = table.y.map("pqr".index).to_numpy(), transform(study, table)
    called = (scores / study.models["m"].predictors[0].shares).argmax(axis=1)
    found = study.results.models["m"].external
    assert found.classification.confusion == metrics.confusion_matrix(y, called).tolist()
    close(found.classification.f1.value, metrics.f1_score(y, called, average="macro"))
    close(found.pooled_auc, metrics.roc_auc_score(y, scores, multi_class="ovr"))
    for label, own in enumerate(found.by_class):
        close(own.auc.value, metrics.roc_auc_score(y == label, scores[:, label]))
        close(own.sensitivity.value, metrics.recall_score(y == label, called == label))
        roc = metrics.roc_curve(y == label, scores[:, label], drop_intermediate=False)
        assert_on_curve(own.roc, *roc[:2])
    assert_distribution(found.by_class[0].distribution, [scores[y == k, 0] for k in range(3)])


@pytest.mark.parametrize("classes", [2, 3])
def test_anova_and_tukey_are_exact_from_groups(classes):
    labels = np.arange(50, dtype=np.int8) % classes
    scores = np.random.default_rng(0).dirichlet(np.ones(classes), 50)[:, classes == 2 :]
    sites = [held_out(scores[own], labels[own]) for own in np.split(np.arange(50), [20])]
    tables = [Tables.of(held, classes, 3, curves=True) for held in sites]
    found = figures_of(tables, 3, combined=True)
    found = (found.by_class or [found])[0].distribution
    assert_tests(found, [scores[labels == label, 0] for label in range(classes)])
    assert not found.tukey[0].difference.approximate
    assert scores[:, 0].min() < found.boxes[0].whiskers[0]
    assert Tables.of(sites[0].take(np.arange(6) * classes), classes, 3, curves=True).scatter is None


def test_a_site_with_one_class_keeps_what_needs_only_that_class():
    table = cohort(0, sizes=[60, 60, 40, 40])
    table.loc[table.site == "d", "y"] = 1
    external = run(plan_for(train="ab", validate="cd"), table).results.models["m"].external
    site = external.sites["d"]
    assert site.classification.sensitivity.value == site.classification.accuracy.value
    assert [box.n for box in site.distribution.boxes] == [40]
    assert site.calibration.brier.approximate
    assert not any([site.auc, site.roc, site.classification.specificity, site.calibration.slope])
    assert [box.n for box in external.distribution.boxes] == [20, 60]


def test_training_sites_release_no_groups_if_every_model_is_private():
    table = cohort(0, sizes=[60, 60, 40])[["patient_id", "site", "y", "x0"]]
    model = {"inputs": {"columns": ["x0"]}, "privacy": {"epsilon": 8, "delta": 1e-5}}
    plan = plan_for(model, train="ab", validate="c", columns={"x0": {"bounds": [-5, 5]}})
    found = run(plan, table).results.models["m"]
    assert found.cv.classification and found.external.roc
    assert found.cv.roc is found.cv.distribution is None
    assert "private" in found.cv.sites["a"].curves_withheld


odd_scores = st.lists(st.sampled_from([0, 1e-300, 0.1, 0.3, 0.5, 1 - 1e-16, 1]), max_size=9)


@given(st.lists(st.tuples(odd_scores, odd_scores), min_size=1, max_size=3), st.integers(1, 3))
def test_odd_scores_give_finite_figures_or_none(sites, min_cell):
    answers = {str(i): performance(*map(np.array, own), min_cell) for i, own in enumerate(sites)}
    found = summarize(answers, min_cell)
    assert Metrics.model_validate_json(found.model_dump_json()) == found


@given(st.integers(1, 5), st.integers(0, 60), st.sampled_from([1, 3, 4]))
def test_groups_are_large_enough_and_keep_the_total(min_cell, more, columns):
    scores = np.random.default_rng(more).random((min_cell + more, columns))
    groups = Groups.of(scores, min_cell)
    assert min_cell <= groups.sizes.min() <= groups.sizes.max() < 2 * min_cell
    close(groups.scores().sum(axis=0), scores.sum(axis=0))
    assert np.isin(groups.means, scores).any() == (min_cell == 1)


def test_a_thinned_curve_keeps_its_area():
    low, high = np.random.default_rng(0).normal([[0], [1]], size=(2, 50_000))
    x, y = np.transpose(roc_curve(low, high))
    assert len(x) <= MAX_POINTS
    exact = stratified_auc([Stratum.of(low, high)]).value
    assert metrics.auc(x, y) == pytest.approx(exact, abs=1e-4)
