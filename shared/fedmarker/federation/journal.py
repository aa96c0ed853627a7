"""The coordinator's record of finished rounds.

A study is a deterministic function of its rounds' results, so it resumes by running again from the
start, with the journal answering until it runs out.
"""

import secrets
import shutil
from pathlib import Path

from fedmarker.errors import FedmarkerError
from fedmarker.federation.task import AnyAnswer
from fedmarker.federation.wire import Array, M, Message, decode, encode
from fedmarker.files import write_atomically

_NUMBER_BYTES = 8


class RoundResult(Message):
    asked: str
    """A hash of the round's requests."""
    totals: tuple[tuple[Array, ...], ...]
    answers: dict[str, tuple[AnyAnswer, ...]]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._id = folder / "run"

    def open(self) -> str:
        """The id of the unfinished run, or of a new one."""
        if not self._id.exists():
            self.close()
            write_atomically(self._id, secrets.token_hex(16).encode())
        return self._id.read_text()

    def close(self) -> None:
        self._id.unlink(missing_ok=True)  # first, so that half a journal is never resumed
        if self._folder.exists():
            shutil.rmtree(self._folder)

    def recall(self, number: int, asked: str) -> RoundResult | None:
        path = self._folder / str(number)
        if not path.exists():
            return None
        result = decode(path.read_bytes(), RoundResult)
        if result.asked != asked:
            raise FedmarkerError(
                "The unfinished run cannot be resumed, as the software or machine has changed. "
                "Run the study again with --restart."
            )
        return result

    def record(self, number: int, result: RoundResult) -> None:
        write_atomically(self._folder / str(number), encode(result))

    def checkpoint(self, first: int, last: int, state: Message) -> None:
        """Keep `state` in place of the rounds from `first` to `last`."""
        content = last.to_bytes(_NUMBER_BYTES) + encode(state)
        write_atomically(self._folder / f"from-{first}", content, private=True)
        for path in self._folder.iterdir():
            if path.name.isdigit() and first <= int(path.name) <= last:
                path.unlink()

    def restore(self, first: int, schema: type[M]) -> tuple[int, M] | None:
        """The last round that the checkpoint stands for, and its state."""
        if not (path := self._folder / f"from-{first}").exists():
            return None
        with path.open("rb") as file:
            return int.from_bytes(file.read(_NUMBER_BYTES)), decode(file.read(), schema, own=True)
