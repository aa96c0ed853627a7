"""The results' figures of classification, calibration and subgroups. Intervals are 95 %.

Classes are in the outcome's order: of two, the negatives and then the positives.
"""

from pydantic import BaseModel

from fedmarker.evaluation.estimate import Estimate

Curve = list[tuple[float, float]]


class Rates(BaseModel):
    """Of one class against the rest. Exact, with Wilson's intervals; null over no patients."""

    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    precision: Estimate | None = None
    f1: Estimate | None = None


class Classification(Rates):
    """At the threshold fixed on training data.

    With more than two classes, the rates are means over the classes, without intervals.
    """

    confusion: list[list[int]]
    """A row for each true class, and a column for each called one: [[TN, FP], [FN, TP]]."""
    accuracy: Estimate


class PrecisionRecall(BaseModel):
    curve: Curve
    """(recall, precision), from the highest score down."""
    average_precision: Estimate
    break_even: Estimate
    """Precision and recall where they are equal."""
    prevalence: float


class CalibrationBin(BaseModel):
    n: int
    predicted: float
    observed: Estimate


class Calibration(BaseModel):
    curve: list[CalibrationBin]
    """Up to ten bins of about equal size."""
    brier: Estimate
    slope: Estimate | None = None
    """1 is ideal. Null with one class, or if the scores separate the classes."""
    intercept: Estimate | None = None
    """In the large, with the slope held at 1. 0 is ideal; above it, risks are too low."""


class DecisionCurve(BaseModel):
    """Net benefit at each threshold. That of treating nobody is 0."""

    thresholds: list[float]
    model: list[float]
    treat_all: list[float]


class Box(BaseModel):
    """One class's scores."""

    outcome_class: int
    n: int
    mean: float
    sd: float | None
    quartiles: tuple[float, float, float]
    whiskers: tuple[float, float]
    """The 5th and 95th percentiles."""


class Anova(BaseModel):
    f: float
    df: tuple[int, int]
    p: float


class TukeyPair(BaseModel):
    classes: tuple[int, int]
    difference: Estimate
    """The second class's mean score less the first's."""
    p: float


class Distribution(BaseModel):
    """One score, by true class."""

    boxes: list[Box]
    anova: Anova | None = None
    """Both tests are exact, unless the differences are marked as approximate."""
    tukey: list[TukeyPair] = []
    """With more than two classes, only for the sites combined."""


class ClassFigures(Rates):
    """One of more than two classes, against the rest."""

    auc: Estimate | None = None
    """Within-site, and exact."""
    roc: Curve | None = None
    distribution: Distribution | None = None
    """Of this class's score."""


class Figures(BaseModel):
    """What a site and the sites combined both have. The latter leave out withheld sites."""

    classification: Classification | None = None
    roc: Curve | None = None
    """(1 - specificity, sensitivity)."""
    precision_recall: PrecisionRecall | None = None
    calibration: Calibration | None = None
    decision_curve: DecisionCurve | None = None
    distribution: Distribution | None = None
    by_class: list[ClassFigures] = []
    """With more than two classes, in place of the five above."""
    approximate: bool = False
    """Whether the curves, calibration and boxes come from groups' mean scores."""
    pooled_over_folds: bool = False
    """Whether they, and `pooled_auc`, mix the scores of several fits."""


class RandomEffects(BaseModel):
    """DerSimonian and Laird's mean of the sites' AUCs, on the logit scale."""

    auc: Estimate
    tau2: float
    i2: float
    """From 0 to 1."""
    q: float
    p: float
    """Of Q."""
    sites: list[str]
    """Those that entered: an AUC without variance, as at 0 or 1, cannot."""


class Subgroup(BaseModel):
    level: str | None
    """A text value, or a range such as `< 60`. Null for the rest, merged or missing."""
    n: int
    auc: Estimate | None = None
    """Within-site. Null if there are too few of a class."""


class Subgroups(BaseModel):
    column: str
    groups: list[Subgroup]
    """Each over the sites that released it. At the others, its patients are among the rest."""
    sites: dict[str, list[Subgroup]]
    withheld: dict[str, str] = {}
    """By site, why it gives no groups."""
