"""A site's refusal leaves as a code. These are the coordinator's words for it."""

from fedmarker.errors import FedmarkerError

_ADVICE = {
    "not_approved": "its steward has not approved this plan",
    "outside_plan": "it was asked for something that the approved plan does not cover",
    "allowance_spent": "it has answered as many tasks as the approved plan allows",
    "malformed": "it could not read the request. Check that both sides run the same version",
    "non_finite": "its reply was not finite. Check its data for extreme values",
    "missing_column": "its table lacks a column of the study. Map it in the site's site.yaml",
    "small_site": "it has too few usable patients. Take it out of the study",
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
