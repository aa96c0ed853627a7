"""A recipe at one scale and in one set-up: its study file, and its synthetic patients."""

from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from fedmarker_simulation.recipes.names import RecipeName, Scale, SetUp

_LAYERS = {Scale.full: [], Scale.reduced: ["reduced"], Scale.tiny: ["reduced", "tiny"]}


@dataclass(frozen=True)
class Recipe:
    """`study.yaml` is federated, with the paper's settings.

    `changes.yaml` alters it under `paper`, `reduced` and then `tiny`, each with an `about` and a
    `study`. Mappings are merged, and a null removes its key.
    """

    name: RecipeName
    scale: Scale = Scale.full
    set_up: SetUp = SetUp.federated

    @property
    def label(self) -> str:
        return f"{self.name}, {self.set_up} set-up, {self.scale} scale"

    def about(self) -> list[str]:
        """How it differs from `study.yaml`, in plain words."""
        return [change["about"] for change in self._changes()]

    def study(self) -> bytes:
        original = self._read("study.yaml")
        if not (changes := self._changes()):
            return original
        study = yaml.safe_load(original)
        for change in changes:
            study = _merged(study, change["study"])
        study["name"] = self.label
        notes = [*self.about(), f"`fedmarker study new {self.name}` writes the commented original."]
        heading = "".join(f"# {' '.join(note.split())}\n" for note in notes)
        body = yaml.safe_dump(study, sort_keys=False, default_flow_style=None, allow_unicode=True)
        return (heading + body).encode()

    def write_cohort(self, folder: Path) -> None:
        import_module(f"{self._package}.cohort").write_cohort(folder, self.scale, self.set_up)

    @property
    def _package(self) -> str:
        return f"{__package__}.{self.name.replace('-', '_')}"

    def _read(self, file: str) -> bytes:
        return files(self._package).joinpath(file).read_bytes()

    def _changes(self) -> list[dict[str, Any]]:
        layers = ["paper"] * (self.set_up is SetUp.paper) + _LAYERS[self.scale]
        changes = yaml.safe_load(self._read("changes.yaml"))
        return [changes[layer] for layer in layers]


def _merged(original: Any, change: Any) -> Any:
    if not (isinstance(original, dict) and isinstance(change, dict)):
        return change
    changed = {key: _merged(original.get(key), value) for key, value in change.items()}
    return {key: value for key, value in (original | changed).items() if value is not None}
