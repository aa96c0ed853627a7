import numpy as np
import pytest
from pydantic import ValidationError

from fedmarker.features.report_terms import Report
from fedmarker.federation.wire import encode
from fedmarker.study.plan import Plan
from fedmarker_server.report.page import render_report
from tests.support import cohort, plan_for, run_recorded, score_tables

TERMS = {"E": ["effusion*", "pleural fluid"], "S": "spicul*", "G": ["ground glass", "GGO"]}
ENGLISH = Report(column="report", terms=TERMS)
CHINESE = Report(
    column="report",
    terms={"E": "胸腔积液", "S": "毛刺"},
    negations=["未见", "无"],
    negations_after=["消失"],
    not_negations=["无明显变化"],
    turns=["，"],  # noqa: RUF001
)


def mentions(report, text):
    """A term's letter for each affirmed mention, in lower case for each negated one."""
    letters = [letter for term in report.terms for letter in (term, term.lower())]
    return "".join(np.repeat(letters, report.counts([text])[0].astype(int)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Spiculated nodule with a GROUND-GLASS halo. Bilateral effusions.", "ESG"),
        ("No effusion, spiculation or ground glass opacity.", "esg"),
        ("No effusion. Spiculated mass.", "eS"),
        ("No effusion but a spiculated mass", "eS"),
        ("Nodule without spiculation, with a small effusion", "Es"),
        ("A nodular, notched, spiculated mass", "S"),
        ("No nodule over 3.5 cm or effusion", "e"),
        ("Pleural fluid is not seen.", "e"),
        ("Spiculation is present and effusion is absent.", "eS"),
        ("Spiculated mass, effusion and GGO have resolved.", "eSg"),
        ("The effusion has partially resolved.", "E"),
        ("No effusion is seen and the mass is spiculated.", "eS"),
        ("Non-spiculated nodule with a ground glass halo", "sG"),
        ("No significant change in the effusion.", "E"),
        ("A small effusion cannot be excluded.", "E"),
        ("Spiculated mass negative for effusion", "eS"),
        ("Effusion: no\nSpiculation: yes\nGGO: none", "eSg"),
        ("Effusion: no, spiculation: yes, GGO: negative", "eSg"),
        ("Pleura: no effusion\r\n\tlung: spiculated mass", "eS"),
        ("There is no evidence of\npleural\r\nfluid.", "e"),
        ("No nodule over\n3.5 cm or effusion", "e"),
        ("No effusion\nSpiculated mass", "eS"),
        ("1) no effusion\n2) spiculated mass\n- no GGO", "eSg"),
        ("Reperfusion. Eggos.", ""),
    ],
)
def test_english(text, expected):
    assert mentions(ENGLISH, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("右肺上叶结节,边缘见毛刺征。双侧未见胸腔积液。", "eS"),
        ("未见胸腔积液\uff0c可见毛刺", "eS"),
        ("未见毛刺、胸腔\n积液", "es"),
        ("胸腔积液\uff1a无\n毛刺\uff1a有", "eS"),
        ("胸腔积液已消失", "e"),
        ("较前无明显变化的胸腔积液", "E"),
    ],
)
def test_chinese_with_the_plans_own_cues(text, expected):
    assert mentions(CHINESE, text) == expected


@pytest.mark.parametrize("unit", ["no effusion ", "effusion: no, ", "effusion absent "])
def test_a_long_text_without_a_full_stop(unit):
    assert mentions(ENGLISH, unit * 10_000) == "e" * 10_000


def test_a_missing_report_is_not_a_negative_one():
    missing, silent = ENGLISH.counts([None, "Normal."])
    assert np.isnan(missing).all()
    assert not silent.any()


@pytest.mark.parametrize("train", ["ab", "a"])
def test_findings_are_learned_and_no_text_leaves(tmp_path, train):
    table = cohort(0, (30, 30, 30))
    table = table[table.site.isin([*train, "c"])]
    texts = np.where(table.y, "Zebrawood spiculated mass", "Zebrawood no spiculation")
    table = table.assign(Report=np.where(table.index % 11, texts, ""))
    plan = plan_for({"inputs": {"columns": ["*"]}}, train=train, validate="c")
    plan["models"]["text"] = {"inputs": {"report": {"column": "report", "terms": TERMS}}}
    study, transport = run_recorded(plan, table)
    assert study.results.models["text"].features == ["report: S", "report: no S"]
    assert study.results.models["text"].external.auc > 0.95
    sent = [part for both in transport.rounds for side in both for part in side.values()]
    pages = (study.results.model_dump_json(), render_report(study.results))
    for content in (*sent, *map(encode, study.models.values()), *map(str.encode, pages)):
        assert b"zebrawood" not in content.lower()

    (tmp_path / "new.csv").write_text("patient_id,report\n1,Spiculated.\n2,Not spiculated.\n")
    scored = score_tables(
        study.models["text"], tmp_path / "new.csv", site=None, homes=[], cache=tmp_path
    )
    assert [scores[0] > 0.5 for _, scores in scored] == [True, False]


@pytest.mark.parametrize(
    ("report", "model", "message"),
    [
        ({"column": "y"}, {}, "cannot be a `report`"),
        ({"column": "Patient_ID"}, {}, "cannot be a `report`"),
        ({}, {"inputs": {"columns": ["Report"]}}, "as a column"),
        ({}, {"harmonize": {"combat": {"batch": "report"}}}, "as a column"),
        ({"terms": ["mass", "no mass"]}, {}, "counted anyway"),
        ({"terms": ["*"]}, {}, "pattern"),
        ({"terms": []}, {}, "at least 1"),
    ],
)
def test_a_bad_plan_names_its_fault(report, model, message):
    plan = plan_for(model)
    plan["models"]["text"] = {"inputs": {"report": {"column": "report", "terms": TERMS} | report}}
    with pytest.raises(ValidationError, match=message):
        Plan.model_validate(plan)
