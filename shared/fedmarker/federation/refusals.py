"""A site's refusal leaves as a code. These are the coordinator's words for it."""

from fedmarker.errors import FedmarkerError

_ADVICE = {
    "not_approved": "its steward has not approved this plan",
    "cohort_changed": "its patients have changed since its steward approved the plan",
    "run_outdated": "its patients changed in the middle of this run. Run again with --restart",
    "runs_spent": "it has answered as many runs as one approval allows. Ask for another",
    "run_abandoned": "a later run of the plan, or a withdrawal, ended this one. Use --restart",
    "run_ended": "a round failed, which ends a private run. Mend the cause, then use --restart",
    "stale_round": "it has already answered this round differently. Run again with --restart",
    "other_version": "it runs another version of fedmarker. Install the same release everywhere",
    "policy_min_cell": "its policy asks for a higher `min_cell`",
    "policy_masking": "its policy asks for masked sums. Remove `masking: false`",
    "policy_column": "its policy forbids a column that the plan uses",
    "policy_non_private": "its policy forbids models without `privacy`, and a baseline table",
    "over_budget": "this plan would overspend its privacy budget. Lower `epsilon`",
    "budget_spent": "its privacy budget no longer covers this run. Lower `epsilon`",
    "ledger_damaged": "its privacy ledger cannot be read. Its steward must restore it, or upgrade",
    "peer_key_changed": (
        "another site's key is not the one that it pinned. If that site was really reinstalled, "
        "the stewards compare fingerprints and run `fedmarker site approve --replace-key SITE`"
    ),
    "diverged": "its network update was not finite, or far too large. Lower `learning_rate`",
    "out_of_memory": "its GPU's memory ran out. It can free the GPU or use its CPU, then resume",
    "no_gpu": "the GPU that its site.yaml names is not there",
    "no_weights": (
        "it lacks the plan's pretrained weights. Its steward runs `fedmarker weights fetch NAME`, "
        "with the `weights` or the `network` that the plan gives under `pretrained`"
    ),
    "bad_weights": "its copy of the pretrained weights is damaged. It must fetch them again",
    "overflow": "a sum is too large to mask. Rescale columns with values over 1e17",
    "too_large": "its reply would be over the limit of 1 GiB. Use fewer models or folds",
    "identifying_column": "a column of the study holds identifiers, dates, paths or free text",
    "outside_plan": "it was asked for something that the approved plan does not cover",
    "allowance_spent": "it has answered as many tasks as the approved plan allows",
    "malformed": "it could not read the request. Check that both sides run the same version",
    "non_finite": "its reply was not finite. Check its data for extreme values",
    "missing_column": "its table lacks a column of the study. Map it in the site's site.yaml",
    "other_coding": "a column is coded unlike the saved model's. Map its values in site.yaml",
    "bad_survival_time": "a survival time is negative, a date or no number. Write durations",
    "bad_survival_event": "a survival event cannot be read. Write 1 for an event and 0 for none",
    "small_blocks": "a fold of its patients lacks a class. Use fewer folds, or `validation: none`",
    "unrated": "too few training patients give one of the ICCs of `robustness`. Leave it out",
    "no_candidate": "no candidate of a search could be fitted. Try one as a model of its own",
    "too_many_splits": "it has too many patients for leave_one_out. Use `folds`",
    "no_inputs": "a model has no input left. Give it other inputs, or a weaker penalty",
    "not_converged": "a model did not converge. Lower `C`, or select fewer features first",
    "small_site": "it has too few usable patients. Mend its exclusions, or leave it out",
    "small_batch": "one of its scanners has too few patients for ComBat",
    "small_class": "it has too few patients of one class for leave-one-site-out validation",
    "small_fold": "it has too few patients per fold to be ComBat's reference",
}


class SiteRefusedError(FedmarkerError):
    def __init__(self, codes: dict[str, str]) -> None:
        self.codes = codes
        causes = (
            f"Site {site} stopped ({code}): {_ADVICE.get(code, 'its data or set-up has a fault')}."
            for site, code in codes.items()
        )
        super().__init__("\n".join([*causes, "The details are in that site's own site.log."]))
