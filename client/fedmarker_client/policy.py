"""A site's own rules, from `policy:` in its site.yaml. No plan loosens them."""

from collections.abc import Sequence

from pydantic import Field

from fedmarker.errors import LocalError
from fedmarker.options import Options
from fedmarker.study.columns import match_columns, used_columns
from fedmarker.study.plan import Plan
from fedmarker.tables.rows import name_key


class Policy(Options):
    min_cell: int = Field(3, ge=1)
    require_masking: bool = True
    forbidden_columns: tuple[str, ...] = ()
    """Under the names that a study would use. `*` stands for any text."""
    runs_per_approval: int = Field(3, ge=1)
    epsilon_budget: float | None = Field(10.0, ge=0)
    """For all private models ever trained here, together. `null` sets no limit."""
    delta: float = Field(1e-5, ge=1e-12, le=0.01)
    """At which the budget is counted."""
    forbid_non_private: bool = False
    """Whether to train private models only. Any model may still be validated here."""

    def check(self, plan: Plan, site: str, columns: Sequence[str]) -> None:
        if plan.min_cell < self.min_cell:
            raise LocalError(
                "policy_min_cell",
                f"The plan's min_cell is {plan.min_cell}; this site's policy asks for "
                f"{self.min_cell}. Ask the coordinator to raise it.",
            )
        sends_sums = site in plan.sites.train and len(plan.sites.train) > 1
        if self.require_masking and sends_sums and not plan.masked:
            raise LocalError(
                "policy_masking",
                "The plan turns masking off; this site's policy requires it. Ask the coordinator.",
            )
        plain = [name for name, model in plan.models.items() if not model.privacy]
        if self.forbid_non_private and plain and site in plan.sites.train:
            raise LocalError(
                "policy_non_private",
                f"Model {plain[0]} has no `privacy`; this site's policy trains private models "
                "only. Ask the coordinator to add it, or to drop the model.",
            )
        exact = [key for key in ("baseline", "subgroups") if getattr(plan.evaluation, key)]
        if self.forbid_non_private and exact and site in plan.sites.train:
            raise LocalError(
                "policy_non_private",
                f"The plan's `evaluation.{exact[0]}` describes patients without noise, which "
                "this site's policy forbids. Ask the coordinator to take it out.",
            )
        used = used_columns(plan, columns)
        forbidden = match_columns(self.forbidden_columns, used)
        for column in used:
            if name_key(column) in map(name_key, forbidden):
                raise LocalError(
                    "policy_column",
                    f"The plan uses the column {column!r}, which this site's policy forbids.",
                )
