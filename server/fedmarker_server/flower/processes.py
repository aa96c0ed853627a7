"""Child processes that never outlive the one that started them, however it ends."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fedmarker.errors import FedmarkerError

REAPER = Path(__file__).with_name("reaper.py")


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        """Raise if it has stopped."""
        code = self.process.poll()
        if code is None:
            return
        if code < 0:
            cause = f"signal {-code} ended it. Check that memory suffices, then start again."
        else:
            lines = self.log.read_text(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else f"it exited with status {code}."
        raise FedmarkerError(f"{self.name} stopped: {cause}")


@dataclass(frozen=True)
class ProcessGroup:
    """`folder` is private and temporary, and goes when the processes do."""

    leader: int
    folder: Path
    children: list[Child] = field(default_factory=list)

    def start(self, name: str, arguments: Sequence[str | Path], env: Mapping[str, str]) -> Child:
        """Run this Python with `arguments`. `name` opens a sentence, as in "Site north"."""
        log = self.folder / f"{len(self.children)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", *arguments],  # -P: import nothing from the working folder
                env={**os.environ, "FLWR_HOME": str(self.folder / "flwr"), **env},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                process_group=self.leader,
            )
        self.children.append(Child(name, process, log))
        return self.children[-1]

    def check(self) -> None:
        """Raise if a child has stopped, naming the one that was started first."""
        for child in self.children:
            child.check()


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    """A terminal's Ctrl-C reaches only the caller, which then stops the group."""
    if os.name != "posix":
        raise FedmarkerError("Running Flower needs Linux or macOS. On Windows, use WSL.")
    folder = tempfile.mkdtemp(prefix="fedmarker-")
    reaper = subprocess.Popen(
        [sys.executable, "-I", "-S", REAPER, str(os.getpid()), folder],
        stdin=subprocess.PIPE,
        process_group=0,
    )
    group = ProcessGroup(reaper.pid, Path(folder))
    try:
        yield group
    finally:
        reaper.communicate(b"stop")
        for child in group.children:
            with child.process:
                child.process.kill()
