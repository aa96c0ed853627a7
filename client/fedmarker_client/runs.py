"""How far each run has got at this site, with its last reply, so that a restart loses nothing."""

from pydantic import BaseModel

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


class RunStore:
    """One file per run: a line of JSON, then the reply's bytes."""

    def __init__(self, home: SiteHome) -> None:
        self._folder = home.path / "runs"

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
