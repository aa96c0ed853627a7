import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError
from fedmarker.study.model_file import ModelFile
from fedmarker.study.plan import Plan
from fedmarker.tables.source import TableSource
from fedmarker_simulation.engines.embedded import EmbeddedTransport
from fedmarker_simulation.run import simulate_study
from fedmarker_simulation.splitting.deal import Deal
from fedmarker_simulation.splitting.table import dealt_cohort
from tests.support import cohort, fedmarker, plan_for, write_study

PLAN = Plan.model_validate(plan_for(train="abc", validate="d"))


def deal(positive, negative, skew=None, plan=PLAN, order=slice(None)):
    y = np.repeat(np.int8([1, 0, -1]), [positive, negative, 5])
    table = pd.DataFrame({"y": y}, index=[f"p{n}" for n in range(len(y))]).iloc[order]
    return table.assign(site=Deal(skew).sites(plan, list(table.index), {"y": table.y.to_numpy()}))


@given(st.integers(12, 200), st.integers(12, 200))
def test_even_sites_differ_by_one_patient_at_most(positive, negative):
    table = deal(positive, negative)
    counts = pd.crosstab(table.site, table.y, margins=True).loc[list("abcd")]
    assert (counts.max() - counts.min()).max() <= 1


@pytest.mark.parametrize("skew", [None, 0.5])
def test_the_seed_decides_and_the_row_order_does_not(skew):
    first = deal(70, 90, skew)
    shuffled = deal(70, 90, skew, order=np.random.default_rng(0).permutation(len(first)))
    assert shuffled.site.to_dict() == first.site.to_dict()
    assert (
        deal(70, 90, skew, PLAN.model_copy(update={"seed": -1})).site != first.site
    ).mean() > 0.3


@pytest.mark.parametrize("alpha", [0.3, 5])
def test_skewed_shares_have_the_dirichlet_variance(alpha):
    plans = (PLAN.model_copy(update={"seed": seed}) for seed in range(60))
    tables = (deal(600, 600, alpha, plan) for plan in plans)
    shares = np.array([pd.crosstab(t.site, t.y)[[0, 1]] / 600 for t in tables])
    assert shares.var() == pytest.approx(3 / 16 / (4 * alpha + 1), rel=0.25)
    assert abs(np.corrcoef(shares.reshape(-1, 2).T)[0, 1]) < 0.25


@given(
    st.integers(0, 99),
    st.sampled_from([{"folds": 5}, {"holdout": 0.2}, {"holdout": 0.9}, "leave_one_site_out"]),
    st.integers(1, 5),
)
def test_the_most_skewed_sites_can_all_take_part(seed, validation, min_cell):
    written = plan_for(validate="d", seed=seed, validation=validation, min_cell=min_cell)
    plan = Plan.model_validate(written)
    known = deal(90, 120, 0.01, plan).query("y >= 0")
    assert pd.crosstab(known.site, known.y).loc[list("abcd")].min().min() >= min_cell
    training = pd.concat(
        own.assign(fold=plan.validation.assign(own.index, own.y.values, seed=seed, inner=False))
        for _, own in known.query("site != 'd'").groupby("site")
    )
    blocks = pd.crosstab(training.fold, training.y)
    assert len(blocks) == plan.validation.fold_count(inner=False)
    assert blocks.min().min() >= min_cell


def test_every_site_gets_some_of_a_rarely_tested_outcome():
    plan = PLAN.model_copy(update={"seed": 3})
    rare = np.int8([0, 1] * 12 + [-1] * 276)
    labels = {"y": np.int8([0, 0, 1] * 100), "rare": rare}
    sites = Deal(0.01).sites(plan, [f"p{n}" for n in range(300)], labels)
    assert (pd.crosstab(np.array(sites), rare)[[0, 1]] == 3).all().all()


def test_too_few_patients_get_the_changes_that_would_do():
    with pytest.raises(FedmarkerError, match=r"9 positive.*at most 3 under `sites`.*min_cell: 2"):
        deal(9, 100, 0.5)


def test_an_even_split_of_heart_gives_the_pooled_coefficients(data, tmp_path, capsys):
    columns = ["age", "sex", "cp", "trestbps", "chol", "thalach", "exang", "oldpeak"]
    model = {"inputs": {"columns": columns}, "classifier": {"logistic": {"C": 1.0}}}
    plan = plan_for(model, train="wxyz", outcome="disease", validation="none")
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(plan))
    heart = data / "heart" / "patients.csv"
    results = simulate_study(tmp_path / "study.yaml", data=heart, out=tmp_path / "out", deal=Deal())
    assert "are ignored" in capsys.readouterr().err
    assert [site.included for site in results.sites.values()] == [230] * 4

    table = pd.read_csv(heart)
    x = table[columns].fillna(table[columns].mean())
    pooled = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    pooled.fit((x - x.mean()) / x.std(ddof=0), table.disease)
    expected = dict(zip(columns, pooled.coef_[0], strict=True))
    assert results.models["m"].coefficients == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_the_copy_reads_as_the_original(tmp_path, form):
    table = pd.DataFrame(
        {
            "Fall": [f"{n:03}" for n in range(24)],
            "Befund": ["++", "-"] * 12,
            "x0": [1.234, -2.125, 3.5] * 8,
            "x1": [1.234, 7.125, None] * 8,
            "CT": ["scans\\a.nii.gz", None] * 12,
            "image_late": "../late.nii.gz",
            "mask_late": "late_mask.nii.gz",
            "image_quality": "good",
            "text": ["-cmd|x", 'a, "b";\nc'] * 12,
            "Klinik": ["one", None] * 12,
        }
    )
    (folder := tmp_path / "data" / "only").mkdir(parents=True)
    path = folder / f"patients.{form}"
    if form == "csv":
        path.write_text("Export\n\n" + table.to_csv(sep=";", decimal=",", index=False))
    else:
        table.to_excel(path, index=False, startrow=2)
    names = {"patient_id": "Fall", "y": "Befund", "image": "CT", "site": "Klinik"}
    labels = {"y": {"++": "1", "-": "0"}, "site": {"a": "b"}}
    (folder / "site.yaml").write_text(yaml.safe_dump({"columns": names, "labels": labels}))
    before = path.read_bytes()

    with dealt_cohort(PLAN, folder.parent, tmp_path / "split", Deal()) as dealt:
        original, copy = TableSource(path=folder).read(), TableSource(path=dealt).read()
    assert path.read_bytes() == before
    assert copy.columns == original.columns
    assert sorted(copy.cells("site")) == sorted("abcd" * 6)
    for name in ("x0", "x1"):
        np.testing.assert_array_equal(copy.numbers(name), table[name])
    for name in ("image", "image_late", "mask_late"):
        assert copy.files(name) == original.files(name)
    for name in ("patient_id", "y", "image_quality", "text"):
        assert copy.cells(name) == original.cells(name)
    assert copy.row_number(23) == original.row_number(23)
    assert ",-cmd" not in copy.path.read_text()


def test_a_site_column_that_is_mapped_to_another_name_is_kept(tmp_path):
    write_study(tmp_path, plan_for(), table := cohort(0))
    (tmp_path / "site.yaml").write_text("columns: {lobe: site}")
    with dealt_cohort(PLAN, tmp_path, tmp_path / "out", Deal()) as dealt:
        copy = TableSource(path=dealt).read()
    assert copy.cells("lobe") == list(table.site)
    assert set(copy.cells("site")) == set("abcd")


def test_a_stopped_split_resumes_and_says_what_it_is(tmp_path, monkeypatch):
    study, data = write_study(tmp_path, plan_for(validate="d"), cohort(0).drop(columns="site"))
    exchange, sent = EmbeddedTransport.exchange, []

    def stop_once(self, requests):
        sent.append(None)
        if len(sent) == 10:
            raise KeyboardInterrupt
        return exchange(self, requests)

    monkeypatch.setattr(EmbeddedTransport, "exchange", stop_once)
    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        simulate_study(study, data=data, out=out, deal=Deal(0.5))
    results = simulate_study(study, data=data, out=out, deal=Deal(0.5))
    assert len(sent) - 10 < results.rounds
    dealt = pd.read_csv(out / "split" / "patients.csv").site.value_counts().to_dict()
    assert {name: site.included for name, site in results.sites.items()} == dealt
    assert "These sites are a simulated split" in (out / "report.html").read_text("utf-8")
    assert ModelFile.read(out / "models" / "m.fedmarker").card.external_auc is None


def test_a_bad_cell_is_shown_in_the_users_own_table(tmp_path):
    table = cohort(0).astype({"x1": object})
    table.loc[40, "x1"] = "high"
    study, data = write_study(tmp_path, plan_for(), table)
    with pytest.raises(FedmarkerError, match=f"{data}, row 42, column 'x1'"):
        simulate_study(study, data=data, out=tmp_path / "out", deal=Deal())


def test_a_split_replaces_nothing_of_the_users(tmp_path):
    (folder := tmp_path / "split").mkdir()
    study, data = write_study(tmp_path, plan_for(), cohort(0))
    _, other = write_study(folder, plan_for(), cohort(1))
    before = other.read_bytes()
    for table, message in ((data, "holds other files"), (other, "would replace")):
        with pytest.raises(FedmarkerError, match=message):
            simulate_study(study, data=table, out=tmp_path, deal=Deal())
    assert other.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--split even --skew 1", "goes with `--split skewed`"),
        ("--split skewed --skew nan", "from 0.01"),
        ("--split skewed --skew 0", "from 0.01"),
        ("--split even", "deals one table"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, options, message):
    for site in "ab":
        (tmp_path / site).mkdir()
        study, _ = write_study(tmp_path / site, plan_for(), cohort(0))
    arguments = ["simulate", study, "--data", tmp_path, "--out", tmp_path / "out", *options.split()]
    done = CliRunner().invoke(build_app(), list(map(str, arguments)))
    assert message in f"{done.output}{done.exception}"


@pytest.mark.slow
def test_both_engines_give_the_same_results(tmp_path):
    study, data = write_study(tmp_path, plan_for(train="ab", validation="none"), cohort(0))
    for engine in ("embedded", "flower"):
        options = ("--out", tmp_path / engine, "--engine", engine, "--split", "skewed")
        fedmarker("simulate", study, "--data", data, *options)
    first, second = ((tmp_path / e / "results.json").read_text() for e in ("embedded", "flower"))
    assert first == second
