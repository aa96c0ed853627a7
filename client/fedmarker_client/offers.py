"""The node's answer to an offered plan: its key, a yes, or the reason for a no."""

from pydantic import ValidationError

from fedmarker import __version__
from fedmarker.errors import LocalError
from fedmarker.federation.envelope import Offer, Reply, Request
from fedmarker.federation.wire import digest
from fedmarker.privacy.masks import public_key
from fedmarker.study.plan import Plan
from fedmarker.tables.table import PatientTable
from fedmarker_client.approvals import RELEASES, Approval, Approvals, Terms, not_approved
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_client.snapshot import Snapshot


def consider(home: SiteHome, request: Request, offer: Offer) -> Reply:
    settings, approvals = home.settings(), Approvals(home)
    plan = _read_plan(offer, request.plan_hash)
    if settings.name not in plan.sites.all:
        raise LocalError("outside_plan", f"The plan does not name this site, {settings.name}.")
    table = home.table().read()
    settings.policy.check(plan, settings.name, table.columns)
    Ledger(home).check(plan, request.run)
    own_key = public_key(home.secret("mask"))
    if offer.peers is None:
        return Reply(key=own_key)

    masks = plan.masked and settings.name in plan.sites.train
    terms = Terms(plan=plan, peers=offer.peers if masks else {})
    if masks and (
        terms.peers.keys() != set(plan.sites.train)
        or terms.peers[settings.name] != own_key
        or len(set(terms.peers.values())) < len(terms.peers)
    ):
        raise LocalError("wrong_keys", "The offer does not hold one key for each training site.")
    try:
        if swapped := approvals.swapped(terms):
            raise LocalError(
                "peer_key_changed", f"The key of {', '.join(swapped)} is not the pinned one."
            )
        approval = approvals.approval(plan.hash)
        if approval.peers != terms.peers:
            raise not_approved(plan.hash)
        check_current(approval, table)
        approvals.count_run(plan.hash, request.run, settings.policy.runs_per_approval)
    except LocalError:
        approvals.hold(terms)
        raise
    return Reply()


def check_current(approval: Approval, table: PatientTable) -> None:
    if approval.releases != RELEASES:
        raise not_approved(approval.plan.hash)
    if digest(Snapshot.of(approval.plan, table)) != approval.cohort:
        raise LocalError(
            "cohort_changed",
            "The patients have changed since the plan was approved. See `fedmarker site approve`.",
        )


def _read_plan(offer: Offer, plan_hash: str) -> Plan:
    if offer.version != __version__:
        raise LocalError(
            "other_version", f"The coordinator runs {offer.version!r}, this site {__version__}."
        )
    try:
        plan = Plan.model_validate_json(offer.plan)
    except ValidationError as error:
        raise LocalError("malformed", f"The offered plan is not valid: {error}") from error
    if plan.hash != plan_hash:
        raise LocalError("malformed", "The offered plan does not have the hash that it claims.")
    return plan
