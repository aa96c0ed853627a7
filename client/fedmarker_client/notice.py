"""What a steward reads before approving: all that a plan lets out of this site, in plain words."""

from collections import Counter
from collections.abc import Iterator

from fedmarker.evaluation.baseline.columns import as_levels
from fedmarker.evaluation.baseline.release import readable
from fedmarker.methods.kernels.naive_bayes import NaiveBayes
from fedmarker.methods.kernels.prototypes import OnPrototypes
from fedmarker.methods.kernels.qda import Qda
from fedmarker.methods.screen import Screen
from fedmarker.methods.trees.catalog import TREES
from fedmarker.privacy.accounting import epsilon_of
from fedmarker.privacy.levels import level_of, shared_levels
from fedmarker.privacy.masks import key_fingerprint
from fedmarker.study.allowance import allowance
from fedmarker.study.columns import match_inputs
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import outside_epsilon
from fedmarker.study.saved_inputs import saved_warnings
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable
from fedmarker_client.approvals import Approvals, Terms
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_client.snapshot import Snapshot

_CAVEAT = (
    "No patient's row, identifier, date, scan or score is sent. That is not a formal guarantee: "
    "enough sums can reveal rows, and a coordinator who sends crafted parameters can learn about "
    "single patients. Approve only if you trust the coordinator."
)
_FROM_A_LONE_SITE: dict[tuple[type, ...], str] = {
    (OnPrototypes,): (
        "Prototypes: for groups of at least `min_cell` similar patients of one class, their "
        "number, class and mean of each selected input."
    ),
    (NaiveBayes, Qda): "Each class's mean and variance of each selected input.",
    (Qda,): "Each class's covariances between the selected inputs.",
    tuple(TREES.values()): (
        "Trees: splits on a fixed public grid, and for each leaf a value from at least `min_cell` "
        "patients."
    ),
    (Screen,): "Each screened input's odds ratios, with their intervals and p-values.",
}


def write_notice(home: SiteHome, terms: Terms, table: PatientTable, snapshot: Snapshot) -> str:
    plan, settings, approvals = terms.plan, home.settings(), Approvals(home)
    site = settings.name
    role = "trains the models" if site in plan.sites.train else "validates the finished models"
    lines = [
        f"Study {plan.name}, plan {plan.hash}",
        f"Training sites: {', '.join(plan.sites.train) or 'none'}. "
        f"Validation sites: {', '.join(plan.sites.validate_) or 'none'}.",
        f"This site, {site}, {role} with the {len(table)} patients of its table.",
        f"Outcome: {'; '.join(outcome.describe() for outcome in plan.outcomes)}.",
        *(f"Model {name}: {model.describe()}." for name, model in plan.models.items()),
        *_columns(plan, table, trains=site in plan.sites.train),
        *saved_warnings(plan, site, table),
        "",
        f"What will leave, in each of up to {settings.policy.runs_per_approval} runs:",
        *_releases(plan, site),
        "",
        f"Sums and groups cover at least {plan.min_cell} patients, though within them a rare or "
        "mostly missing value may be had by fewer.",
        *_masks(terms, site, approvals.pinned()),
        *_privacy(home, plan),
        *_changes(snapshot, approvals.snapshots(), plan.min_cell),
        _CAVEAT,
    ]
    # The plan is somebody else's text, and must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _columns(plan: Plan, table: PatientTable, *, trains: bool) -> Iterator[str]:
    names = match_inputs(plan, plan.input_patterns(), table.columns)
    if names:
        yield f"Columns used: {', '.join(names)}."
    for report in plan.reports():
        phrases = ", ".join(phrase for own in report.terms.values() for phrase in own)
        yield f"The text of {report.column} does not leave. These are counted in it: {phrases}."
    batches = filter(None, (combat.batch for combat in plan.combats()))
    declared = plan.declared()
    learned = [n for n in names if name_key(n) not in declared and table.kind(n) == "text"]
    for name in dict.fromkeys([*learned, *batches]):
        texts = map(level_of, table.texts(name))
        if trains and (levels := shared_levels(texts, plan.min_cell)):
            yield f"These values of {name} will leave: {', '.join(levels)}."
    for name in filter(table.find, plan.evaluation.subgroups):
        texts = map(level_of, table.texts(name))
        cuts = ", ".join(f"{cut:g}" for cut in plan.evaluation.subgroups[name])
        shared = ", ".join(shared_levels(texts, plan.min_cell)) or "none"
        yield f"Subgroups by {name}: {f'cut at {cuts}' if cuts else f'the values {shared}'}."
    for name, column in readable(plan, table):
        own = as_levels(column)
        shared = ", ".join(shared_levels(own or (), plan.min_cell)) or "none"
        numbers = "its mean, SD and group means (counts, if the study's patients have few values)"
        what = numbers if own is None else f"counts of the values {shared}"
        yield f"For the baseline table, of {name}: {what}."


def _releases(plan: Plan, site: str) -> Iterator[str]:
    totals: Counter[str] = Counter()
    for (_, task), most in allowance(plan, site).items():
        totals[task.releases] += most
    for release, most in totals.items():
        yield f"- {release} ({'Once' if most == 1 else f'At most {most:,} times'}.)"
    if plan.sites.train == (site,):
        yield from (f"  - {part}" for part in _with_finished_models(plan))


def _with_finished_models(plan: Plan) -> Iterator[str]:
    methods = [method for model in plan.models.values() for method in model.methods()]
    methods += [method for model in plan.networks().values() for method in model.table_methods()]
    for kinds, release in _FROM_A_LONE_SITE.items():
        if any(isinstance(method, kinds) for method in methods):
            yield release
    if plan.searches():
        yield "The AUC and RSD of each candidate of a search, and which won in each split."


def _masks(terms: Terms, site: str, pinned: dict[str, str]) -> Iterator[str]:
    plan = terms.plan
    if site not in plan.sites.train or len(plan.sites.train) == 1:
        return
    if not plan.masked:
        yield "Sums are NOT masked: the coordinator sees this site's own."
        return
    yield "Sums are masked, so the coordinator learns only their total over the training sites."
    if len(plan.sites.train) == 2:
        yield "With two training sites, the other one can work out this site's sums from the total."
    if plan.validation.leave_one_site_out:
        yield "Under leave-one-site-out, totals with and without this site show its own sums."
    if any(combat.refers_to(site) for combat in plan.combats()):
        yield "As ComBat's reference, this site's own feature means and SDs are not hidden."
    if any(model.privacy and model.harmonize for model in plan.models.values()):
        yield "For a private model's ComBat, this site's own noised counts and moments are shown."
    yield "AUCs and the final ComBat shift and scale are this site's own, and are not masked."
    yield "Compare each new key with that site's steward, by telephone or in person:"
    for peer, key in terms.peers.items():
        status = "new" if peer not in pinned else "pinned" if pinned[peer] == key else "CHANGED"
        yield f"  {key_fingerprint(key)}  {peer} ({'this site' if peer == site else status})"


def _privacy(home: SiteHome, plan: Plan) -> Iterator[str]:
    ledger, settings = Ledger(home), home.settings()
    if plan.saved():
        yield "Nothing is trained, so no epsilon is spent. What this site releases has no noise."
        return
    if not plan.private_models():
        yield "No model of this plan is differentially private."
        return
    if not (owed := ledger.owed(plan)):
        yield "Epsilon covers training patients only. What this site releases has no noise."
        return
    for name, privacy in plan.private_models().items():
        yield f"Model {name} is private: epsilon {privacy.epsilon:g} at delta {privacy.delta:g}."
    delta = settings.policy.delta
    yield f"Each run of the whole plan costs epsilon {epsilon_of(owed, delta):.2f}."
    yield f"{ledger.summary()} One run would bring the total to {ledger.total(owed):.2f}."
    yield "Outside epsilon, and so without its guarantee:"
    yield from (f"- {release}" for release in outside_epsilon(plan))


def _changes(snapshot: Snapshot, earlier: list[Snapshot], min_cell: int) -> Iterator[str]:
    nearest = min(filter(None, map(snapshot.distance, earlier)), default=min_cell)
    if nearest < min_cell:
        yield (
            f"WARNING: only {nearest} patient{'s' * (nearest > 1)} changed since an earlier "
            f"approval, fewer than {min_cell}. Comparing the two runs can reveal their data."
        )
