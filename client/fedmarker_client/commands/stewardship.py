"""`fedmarker site approve` and `audit`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fedmarker.errors import FedmarkerError

Folder = Annotated[Path, Option("--dir", help="The site's folder.")]
_SHORTEST_HASH = 12


def approve(
    plan_hash: Annotated[
        str, Argument(metavar="[HASH]", help="The start of the plan's hash. Default: the newest.")
    ] = "",
    yes: Annotated[bool, Option("--yes", help="Do not ask. Needs the hash.")] = False,
    withdraw: Annotated[bool, Option("--withdraw", help="Take an approval back.")] = False,
    replace_key: Annotated[
        list[str] | None, Option(metavar="SITE", help="Accept this site's changed key.")
    ] = None,
    folder: Folder = Path(),
) -> None:
    """Read what an offered plan would release, and approve it."""
    from fedmarker_client.approvals import Approvals
    from fedmarker_client.home import SiteHome
    from fedmarker_client.ledger import Ledger
    from fedmarker_client.notice import write_notice
    from fedmarker_client.snapshot import Snapshot

    home = SiteHome(folder)
    settings, approvals = home.settings(), Approvals(home)
    if (yes or withdraw) and len(plan_hash) < _SHORTEST_HASH:
        raise FedmarkerError(f"Name the plan by the first {_SHORTEST_HASH} characters of its hash.")
    if withdraw:
        found = [known for known in approvals.approved_hashes() if known.startswith(plan_hash)]
        if not found:
            raise FedmarkerError(f"No plan {plan_hash} is approved. See `fedmarker site audit`.")
        approvals.withdraw(found[0])
        print("Withdrawn. The site refuses this plan from its next round on.")
        return

    offered = [terms for terms in approvals.offered() if terms.plan.hash.startswith(plan_hash)]
    if not offered:
        raise FedmarkerError(
            f"No plan {plan_hash + ' ' * bool(plan_hash)}awaits approval. A plan arrives while "
            "`fedmarker site start` is running, once the coordinator has begun the study."
        )
    terms, table = offered[-1], home.table().read()
    settings.policy.check(terms.plan, settings.name, table.columns)
    Ledger(home).check(terms.plan)
    snapshot = Snapshot.of(terms.plan, table)
    print(write_notice(home, terms, table, snapshot))
    if swapped := set(approvals.swapped(terms)) - set(replace_key or ()):
        raise FedmarkerError(
            f"The key of {', '.join(sorted(swapped))} is not the one pinned here. Whoever holds it "
            "can help to unmask this site's sums. Only if that site's steward confirms the "
            "fingerprint above, run this again with --replace-key SITE."
        )
    if yes or typer.confirm("Approve this plan?", abort=True):
        approvals.approve(terms, snapshot)
        print("Approved.")


def audit(folder: Folder = Path()) -> None:
    """Check the audit log for edits, and summarise what has left this site."""
    from fedmarker_client.audit import entries
    from fedmarker_client.home import SiteHome
    from fedmarker_client.ledger import Ledger

    home = SiteHome(folder)
    home.settings()
    plans: dict[str | None, list[dict[str, Any]]] = {}
    lines = list(entries(home))
    for entry in lines:
        plans.setdefault(entry["plan"], []).append(entry)
    for plan, own in plans.items():
        events = Counter(entry["event"] for entry in own)
        tasks = sum((Counter(e["tasks"]) for e in own if e["event"] == "sent"), Counter[str]())
        print(f"Plan {plan or '(unreadable requests)'}, {own[0]['time']} to {own[-1]['time']}")
        print(f"  {sum(entry.get('bytes', 0) for entry in own):,} bytes left this site")
        for counts in filter(None, (events, tasks)):
            print("  " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    ledger = Ledger(home)
    for charge in ledger.charges():
        print(f"Charged {charge.time}: model {charge.model} of {charge.study}, run {charge.run}")
    print(ledger.summary())
    last = f" The last seal is {lines[-1]['seal']}." if lines else ""
    print(f"The log is intact: {len(lines):,} entries.{last}")
