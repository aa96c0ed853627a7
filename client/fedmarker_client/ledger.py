"""The privacy ledger: every noised release that this site has paid for, in any study."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Final, Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from fedmarker.errors import LocalError
from fedmarker.formats import Stamp, too_new
from fedmarker.privacy.accounting import epsilon_of
from fedmarker.privacy.settings import Mechanism
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import cost_of
from fedmarker_client import audit
from fedmarker_client.home import SiteHome, write_durably

FORMAT: Final = 1


class Charge(BaseModel):
    """One run of one model."""

    time: str
    study: str
    plan: str
    run: str
    model: str
    mechanisms: list[Mechanism]


class _Book(BaseModel):
    format: Literal[1] = FORMAT
    charges: list[Charge]


class Ledger:
    def __init__(self, home: SiteHome) -> None:
        self._home = home
        self._mark = home.keys / "ledger.begun"

    def charges(self) -> list[Charge]:
        """A ledger that is lost or unreadable never counts as an empty one."""
        path = self._home.ledger
        try:
            if path.exists() or self._mark.exists():
                content = path.read_bytes()
                if (found := Stamp.model_validate_json(content).format) > FORMAT:
                    raise LocalError("ledger_damaged", too_new(path, found, FORMAT))
                return _Book.model_validate_json(content).charges
        except (FileNotFoundError, ValidationError) as error:
            raise LocalError(
                "ledger_damaged", f"{path} is missing or damaged. Restore it from a backup."
            ) from error
        return []

    def total(self, more: Iterable[Mechanism] = ()) -> float:
        """The epsilon of all charges and `more` together, at the policy's delta."""
        paid = [mechanism for charge in self.charges() for mechanism in charge.mechanisms]
        return epsilon_of([*paid, *more], self._home.settings().policy.delta)

    def owed(self, plan: Plan, run: str | None = None) -> list[Mechanism]:
        """What this site has yet to pay for a run of the plan. None is a new run."""
        if self._home.settings().name not in plan.sites.train:
            return []
        unpaid = [name for name in plan.private_models() if not self._paid(plan, run, name)]
        return [mechanism for name in unpaid for mechanism in cost_of(plan, name).mechanisms]

    def check(self, plan: Plan, run: str | None = None, *, code: str = "over_budget") -> None:
        budget = self._home.settings().policy.epsilon_budget
        if budget is None or not (owed := self.owed(plan, run)):
            return
        if (total := self.total(owed)) > budget:
            raise LocalError(
                code,
                f"A run of this plan would take this site's epsilon from {self.total():.2f} to "
                f"{total:.2f}, over its budget of {budget:g}. Ask the coordinator for a lower "
                "`epsilon`, or raise `epsilon_budget` under `policy:` in site.yaml.",
            )

    def spend(self, plan: Plan, run: str, model: str) -> float:
        """The model's noise multiplier. When this returns, its whole run is paid for, on disk."""
        cost = cost_of(plan, model)
        with FileLock(self._home.keys / "ledger.lock"):
            if not self._paid(plan, run, model):
                self.check(plan, run, code="budget_spent")
                charge = Charge(
                    time=datetime.now(UTC).isoformat(timespec="seconds"),
                    study=plan.name,
                    plan=plan.hash,
                    run=run,
                    model=model,
                    mechanisms=cost.mechanisms,
                )
                book = _Book(charges=[*self.charges(), charge])
                write_durably(self._home.ledger, book.model_dump_json(indent=1).encode())
                self._mark.touch()
                entry = charge.model_dump(include={"plan", "run", "model", "mechanisms"})
                audit.record(self._home, event="charged", **entry)
        return cost.noise

    def summary(self) -> str:
        policy, total = self._home.settings().policy, self.total()
        spent = f"This site has spent epsilon {total:.2f} at delta {policy.delta:g}"
        if (budget := policy.epsilon_budget) is None:
            return f"{spent}, and has no budget."
        return f"{spent}; {max(0, budget - total):.2f} of its budget of {budget:g} is left."

    def _paid(self, plan: Plan, run: str | None, model: str) -> bool:
        return (plan.hash, run, model) in {(c.plan, c.run, c.model) for c in self.charges()}
