"""How far each run has got at this site, with its last reply, so that a restart loses nothing."""

from pydantic import BaseModel

from fedmarker.study.site_store import SiteStore
from fedmarker_client.home import SiteHome, write_durably


class RunState(BaseModel):
    plan_hash: str
    cohort: str
    round: int = 0
    request: str = ""
    """The hash of that round's request."""
    spent: dict[str, int] = {}
    """Tasks answered, by model and kind."""
    ended: bool = False
    abandoned: bool = False


class RunStore:
    """One file per run: a line of JSON, then the reply's bytes."""

    def __init__(self, home: SiteHome) -> None:
        self._folder = home.path / "runs"
        self._kept, self._scratch = home.kept, home.path / "scratch"

    def files(self, run: str) -> SiteStore:
        return SiteStore(self._kept, self._scratch / run)

    def abandon(self, plan_hash: str) -> None:
        """Ends the plan's unfinished runs that keep files, such as scores, and deletes those."""
        for run in [path.name for path in self._scratch.glob("*")]:
            if (state := self.state(run)) and state.plan_hash == plan_hash:
                self.save(run, state.model_copy(update={"abandoned": True, "request": ""}), b"")
                self.files(run).discard()

    def state(self, run: str) -> RunState | None:
        if not (self._folder / run).exists():
            return None
        with (self._folder / run).open("rb") as file:
            return RunState.model_validate_json(file.readline())

    def reply(self, run: str) -> bytes:
        with (self._folder / run).open("rb") as file:
            file.readline()
            return file.read()

    def save(self, run: str, state: RunState, reply: bytes) -> None:
        content = b"\n".join([state.model_dump_json().encode(), reply])
        write_durably(self._folder / run, content)
