"""Plans that were offered to this site, those that its steward approved, and its peers' keys."""

import shutil
from pathlib import Path

from fedmarker.errors import LocalError
from fedmarker.federation.wire import Message, digest
from fedmarker.files import write_atomically
from fedmarker.study.plan import Plan
from fedmarker_client import audit
from fedmarker_client.home import SiteHome
from fedmarker_client.runs import RunStore
from fedmarker_client.snapshot import Snapshot

_MAX_PENDING = 20
RELEASES = 2
"""Raise it whenever an unchanged plan lets out more than its approval text used to say."""


class Terms(Message):
    plan: Plan
    peers: dict[str, str]
    """The public keys of the sites whose sums are masked together, this site's included."""


class Approval(Terms):
    cohort: str
    """The digest of the patients' snapshot."""
    releases: int = 1


class _Pins(Message):
    keys: dict[str, str]


class Approvals:
    def __init__(self, home: SiteHome) -> None:
        self._home = home
        self._offers = home.approvals / "offered"
        self._snapshots = home.approvals / "cohorts"
        self._pins = home.keys / "peers.json"

    def hold(self, terms: Terms) -> None:
        """Keep an offer for the steward."""
        _write(self._offers / f"{terms.plan.hash}.json", terms)
        for path in self._offer_files()[:-_MAX_PENDING]:
            path.unlink()

    def offered(self) -> list[Terms]:
        """The newest last."""
        return [Terms.model_validate_json(path.read_bytes()) for path in self._offer_files()]

    def approved_hashes(self) -> list[str]:
        return [path.stem for path in self._home.approvals.glob("*.json")]

    def is_approved(self, plan_hash: str) -> bool:
        return self._file(plan_hash).exists()

    def approval(self, plan_hash: str) -> Approval:
        if self.is_approved(plan_hash):
            approval = Approval.model_validate_json(self._file(plan_hash).read_bytes())
            if approval.plan.hash == plan_hash:
                return approval
        raise not_approved(plan_hash)

    def approve(self, terms: Terms, snapshot: Snapshot) -> None:
        plan_hash, cohort = terms.plan.hash, digest(snapshot)
        audit.record(self._home, event="approved", plan=plan_hash, cohort=cohort, peers=terms.peers)
        _write(self._pins, _Pins(keys=self.pinned() | terms.peers))
        _write(self._snapshots / f"{cohort}.json", snapshot)
        approval = Approval(plan=terms.plan, peers=terms.peers, cohort=cohort, releases=RELEASES)
        _write(self._file(plan_hash), approval)
        shutil.rmtree(self._runs(plan_hash), ignore_errors=True)
        (self._offers / f"{plan_hash}.json").unlink(missing_ok=True)

    def withdraw(self, plan_hash: str) -> None:
        self._file(plan_hash).unlink()
        audit.record(self._home, event="withdrawn", plan=plan_hash)
        RunStore(self._home).abandon(plan_hash)

    def count_run(self, plan_hash: str, run: str, most: int) -> None:
        """An approval covers `most` runs. Resuming one is not another."""
        if len({run, *(path.name for path in self._runs(plan_hash).glob("*"))}) > most:
            raise LocalError("runs_spent", f"This approval has had its {most} runs. Approve again.")
        write_atomically(self._runs(plan_hash) / run, b"")

    def pinned(self) -> dict[str, str]:
        exists = self._pins.exists()
        return _Pins.model_validate_json(self._pins.read_bytes()).keys if exists else {}

    def swapped(self, terms: Terms) -> list[str]:
        """The peers whose key in these terms is not the pinned one."""
        pinned = self.pinned()
        return [site for site, key in terms.peers.items() if pinned.get(site, key) != key]

    def snapshots(self) -> list[Snapshot]:
        """Of every cohort that was ever approved."""
        paths = self._snapshots.glob("*.json")
        return [Snapshot.model_validate_json(path.read_bytes()) for path in paths]

    def _offer_files(self) -> list[Path]:
        return sorted(self._offers.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)

    def _file(self, plan_hash: str) -> Path:
        return self._home.approvals / f"{plan_hash}.json"

    def _runs(self, plan_hash: str) -> Path:
        return self._home.approvals / "runs" / plan_hash


def not_approved(plan_hash: str) -> LocalError:
    return LocalError(
        "not_approved", f"Plan {plan_hash[:16]} is not approved. See `fedmarker site approve`."
    )


def _write(path: Path, message: Message) -> None:
    write_atomically(path, message.model_dump_json(indent=1).encode())
