import pytest

from fedmarker.errors import FedmarkerError
from fedmarker.options import read_options
from fedmarker.study.plan import Plan

STUDY = """\
name: nodules
sites: {train: [001, no], validate: [siemens]}
outcome: {column: malignant, positive: 1}
validation: {folds: 5}
models:
  radiomics:
    inputs: {radiomics: wavelet}
    select: [{mrmr: 55}, lasso]
  clinical:
    inputs: {columns: [age, "lab_*"]}
    classifier: {logistic: {C: 1e-1}}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "study.yaml").write_text(text)
        return read_options(tmp_path / "study.yaml", Plan)

    return read


def test_defaults_and_short_forms(read):
    plan = read(STUDY)
    assert plan.sites.train == ("001", "no")
    assert plan.models["radiomics"].harmonize is not None
    assert plan.models["radiomics"].select[0].features == 55
    assert plan.models["clinical"].harmonize is None
    assert plan.models["clinical"].classifier.C == 0.1


def test_the_hash_follows_meaning(read):
    plan = read(STUDY)
    assert read("# A comment\n" + STUDY.replace("{folds: 5}", "folds")).hash == plan.hash
    assert Plan.model_validate_json(plan.model_dump_json()).hash == plan.hash
    assert read(STUDY.replace("55", "54")).hash != plan.hash


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("validation:", "validaton:", "Did you mean 'validation'"),
        ("lasso]", "laso]", "Did you mean 'lasso'"),
        ("C: 1e-1", "c: 1", "Did you mean 'C'"),
        ("C: 1e-1", "C: -1", "classifier.C: .* greater than 0"),
        ("[age,", "[Malignant,", "uses the outcome column"),
        ("select:", "harmonize: {combat: {covariates: [malignant]}}\n    select:", "outcome col"),
        ("select:", "harmonize: {combat: {reference: siemens}}\n    select:", "not a training"),
        ("[siemens]", "[NO]", "named twice"),
        ("  clinical:", "  radiomics:", "stands twice"),
        ("  clinical:", "  ../up:", "names a file"),
        ("{folds: 5}", "{folds: 5, holdout: 0.2}", "only one of"),
        ("{folds: 5}", "{folds: 2}", "inner folds"),
        ("name: nodules", "name: [", "not valid YAML"),
        ("name: nodules", "name: a\n#" + "x" * 2**20, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_name_their_fix(read, old, new, message):
    with pytest.raises(FedmarkerError, match=message):
        read(STUDY.replace(old, new))
