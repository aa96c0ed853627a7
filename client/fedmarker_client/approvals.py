"""The plans that this site's steward has approved."""

from fedmarker.errors import LocalError
from fedmarker.files import write_atomically
from fedmarker.study.plan import Plan
from fedmarker_client.home import SiteHome


def approve(home: SiteHome, plan: Plan) -> None:
    write_atomically(home.approvals / f"{plan.hash}.json", plan.model_dump_json().encode())


def approved_plan(home: SiteHome, plan_hash: str) -> Plan:
    for path in home.approvals.glob("*.json"):
        if path.stem == plan_hash:
            plan = Plan.model_validate_json(path.read_bytes())
            if plan.hash == plan_hash:
                return plan
    raise LocalError("not_approved", f"Plan {plan_hash[:12]!r} is not approved here.")
