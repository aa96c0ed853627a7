"""A coordinator's folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from fedmarker.enrolment import Record
from fedmarker.errors import FedmarkerError

R = TypeVar("R", bound=Record)


class Settings(Record):
    """Relative paths start at the coordinator's folder."""

    host: str
    port: int
    certificate: Path
    key: Path
    authority: Path | None
    """None where the certificate is the user's own."""


@dataclass(frozen=True)
class CoordinatorHome:
    path: Path

    @property
    def settings_file(self) -> Path:
        return self.path / "coordinator.json"

    @property
    def roster_file(self) -> Path:
        return self.path / "sites.json"

    @property
    def live(self) -> Path:
        """Locks, and what running processes tell each other. Nothing in it needs a backup."""
        return self.path / "live"

    def settings(self) -> Settings:
        if not self.settings_file.exists():
            raise FedmarkerError(
                f"{self.path.resolve()} is not a coordinator's folder. Name one with --dir, or "
                "make one with `fedmarker coordinator init --host NAME`."
            )
        return parse(self.settings_file.read_bytes(), Settings, self.settings_file)


def parse(content: bytes, schema: type[R], source: Path) -> R:
    try:
        return schema.model_validate_json(content)
    except ValidationError as error:
        raise FedmarkerError(f"{source} is damaged. Restore it from a backup.") from error
