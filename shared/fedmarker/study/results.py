"""The schema of `results.json`. A figure that is withheld or cannot be had is `null`."""

from pydantic import BaseModel

from fedmarker.evaluation.baseline.results import Baseline
from fedmarker.evaluation.comparison.results import Comparators
from fedmarker.evaluation.metric_results import Figures, RandomEffects, Subgroups
from fedmarker.evaluation.record_results import Nomogram, Record
from fedmarker.evaluation.site_effects.results import SiteEffects
from fedmarker.evaluation.survival.results import SurvivalResults
from fedmarker.study.origin import Origin


class Discrimination(BaseModel):
    auc: float | None
    auc_ci: tuple[float, float] | None
    n: int


class SiteMetrics(Figures, Discrimination):
    excluded: int
    auc_unadapted: float | None = None
    withheld: str | None = None
    """Why the site has no AUC, in plain words."""
    curves_withheld: str | None = None
    """Why it is not in the curves."""


class Metrics(Figures, Discrimination):
    """`auc` is the within-site AUC: each site's own, weighted by its positive-negative pairs."""

    sites: dict[str, SiteMetrics]
    pooled_auc: float | None = None
    """Pairs across sites or folds are compared by group means: see `approximate`."""
    pooled_auc_ci: tuple[float, float] | None = None
    random_effects: RandomEffects | None = None
    """Null with fewer than two sites' AUCs."""
    subgroups: list[Subgroups] = []
    auc_unadapted: float | None = None
    """The AUC when new sites do not estimate their own ComBat shift and scale."""


class TrainingCurve(BaseModel):
    """A network's rounds. A private one releases no losses."""

    rounds: int = 0
    best_round: int = 0
    """The round whose weights were kept."""
    loss: list[float] = []
    validation_loss: list[float] = []


class CandidateResults(BaseModel):
    inputs: str
    select: str
    resample: str
    classifier: str
    auc: float | None
    """Over the inner folds of all training patients. Null if a fit of it failed."""
    rsd: float | None
    """The SD of those folds' AUCs, as a percentage of their mean."""


class SearchResults(BaseModel):
    candidates: list[CandidateResults]
    winner: int
    """Its place in `candidates`. The saved model is this one."""
    fold_winners: list[int]
    """Those that the validation's splits chose, each without its held-out patients.

    Under leave-one-out they are sorted.
    """
    winner_steps: list[str] = []
    winner_auc: float | None = None
    """On the data that chose it, so it is optimistic."""
    nested_auc: float | None = None
    """Of the whole search, on patients who took no part in the choice. It is `cv.auc`."""
    gap: float | None = None


class OddsRatio(BaseModel):
    odds_ratio: float | None = None
    """Per unit of the column. Null if it separates the classes, or is too large to write."""
    ci: tuple[float, float] | None = None
    p: float | None = None
    p_term: float
    """What the screening went by: for a text column, of all its levels together."""


class ScreenedFeature(BaseModel):
    feature: str
    reference: str | None
    """The level that a text column's others are compared with."""
    outcome_class: int | None
    """With more than two classes, the place in `classes` of the one set against the rest."""
    univariate: OddsRatio
    multivariate: OddsRatio | None
    """Null if it did not enter that model."""


class Findings(BaseModel):
    """What the final fit's steps found on the way."""

    icc: dict[str, dict[str, float | None]] = {}
    """By perturbation, or `retest`, and then by feature."""
    search: SearchResults | None = None
    odds_ratios: list[ScreenedFeature] = []


class OutcomeResults(Findings):
    outcome: str = ""
    """Its name in the plan."""
    features: list[str]
    coefficients: dict[str, float]
    """Log odds per training SD of each feature."""
    dropped: dict[str, str]
    """Inputs that the final model could not use, each with its reason."""
    threshold: float | None
    """Null with more than two classes."""
    classes: list[str] = []
    """If there are more than two. Each AUC is then the mean of each class's against the rest."""
    training: TrainingCurve | None = None
    nomogram: Nomogram | None = None
    cv: Metrics | None
    external: Metrics | None


class PrivacyStatement(BaseModel):
    """For adding or removing one patient of a training site."""

    epsilon: float
    delta: float
    fits: int
    """Those that epsilon covers together: every outcome's final one, and its validation's."""
    outside: list[str]
    """What the study released without noise."""


class ModelResults(OutcomeResults):
    """Its first outcome's results, with the other outcomes' under `outcomes`."""

    steps: list[str]
    """What was fitted, in order and in plain words."""
    privacy: PrivacyStatement | None = None
    outcomes: dict[str, OutcomeResults]
    origin: Origin | None = None
    """Of a saved model, which this study validated but did not train."""
    survival: dict[str, SurvivalResults] = {}
    """By the name of each of the plan's `survival` entries, if the first outcome is binary."""

    def by_outcome(self) -> dict[str, OutcomeResults]:
        return {self.outcome: self, **self.outcomes}


class SiteSummary(BaseModel):
    role: str
    """`train` or `validate`."""
    found: int
    included: int
    excluded: dict[str, int]
    """Patients by cause."""


class Results(BaseModel):
    name: str
    plan_hash: str
    version: str
    synthetic: bool
    split: str | None = None
    """How one cohort was dealt among the sites, in plain words, if they are a simulated split."""
    outcome: str
    """The primary outcome, in plain words."""
    validation: str
    """How `cv` was estimated, in plain words."""
    min_cell: int
    masked: bool = False
    """Whether the coordinator saw only the totals of the fitting sums."""
    rounds: int
    sites: dict[str, SiteSummary]
    models: dict[str, ModelResults]
    record: Record | None = None
    baseline: Baseline | None = None
    site_effects: dict[str, SiteEffects] = {}
    """By model, for those that harmonize and are not private."""
    comparators: dict[str, Comparators] = {}
    """By outcome."""
