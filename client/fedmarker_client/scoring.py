"""A saved model's steps, applied to patients at hand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fedmarker.console import note
from fedmarker.federation.wire import decode
from fedmarker.imaging.case import CaseFiles
from fedmarker.methods.adaptation import (
    BatchEffects,
    adaptation_name,
    split_at_combat,
    with_effects,
)
from fedmarker.methods.combat import Harmonize
from fedmarker.methods.view import Floats, Frame, Layout, View
from fedmarker.study.model_file import ModelFile, Predictor
from fedmarker.tables.rows import name_key
from fedmarker_client.home import SiteHome


@dataclass(eq=False)
class Scorer:
    """Of one site's patients."""

    model: ModelFile
    ids: Sequence[str]
    read: Callable[[Layout, set[str]], Frame]
    """The patients' inputs. It need not read the columns that it is given."""
    homes: Sequence[Path]
    """Site folders that may keep ComBat parameters."""
    files: Callable[[int, str | None], CaseFiles]
    """A patient's scan, by their row and its phase."""
    origin: str
    """Tells these patients from others with the same ids."""
    _noted: set[str] = field(default_factory=set)

    def scores(self) -> Floats:
        """In the order of the model's `score_names`."""
        return np.hstack([self.frames(each)[-1].values for each in self.model.predictors])

    def frames(self, predictor: Predictor, view: View | None = None) -> list[Frame]:
        """The inputs of the predictor, or of a view that feeds it, and what each step gives."""
        view = self.with_kept_effects(view or predictor.view)
        unused = set(view.layout.table_columns()) - predictor.needed_columns()
        own = _respell_batches(self.read(view.layout, unused), view)
        fed = (self.frames(predictor, feed.whole)[-1].values for feed in view.feeds)
        frames = [replace(own, values=np.hstack([*fed, own.values]))]
        for step in view.steps:
            if isinstance(step, Harmonize):
                self._note_harmonization(frames[-1], step)
            frames.append(frames[-1].after(step))
        return frames

    def with_kept_effects(self, view: View) -> View:
        name = adaptation_name(view)
        for path in (SiteHome(home).kept / name for home in self.homes):
            if path.exists():
                view = with_effects(view, decode(path.read_bytes(), BatchEffects).effects)
        return view

    def _note_harmonization(self, frame: Frame, combat: Harmonize) -> None:
        counts = zip(*np.unique(frame.batches, return_counts=True), strict=True)
        new = {batch: n for batch, n in counts if batch not in {*combat.known, *self._noted}}
        effects = combat.effects(frame) if new else {}
        self._noted.update(new)
        for batch, count in new.items():
            if batch in effects:
                note(
                    f"Site {batch}: harmonized with a shift and scale from these {count} patients."
                )
            else:
                note(
                    f"Site {batch}: scored unharmonized, as the model has no ComBat parameters "
                    f"for it. It knows {', '.join(combat.known)}; --site names a table's site."
                )


def _respell_batches(frame: Frame, view: View) -> Frame:
    parts = split_at_combat(view)
    known = {name_key(batch): batch for batch in parts[1].known} if parts else {}
    batches = [known.get(name_key(batch), batch) for batch in frame.batches]
    return replace(frame, batches=np.array(batches, np.str_))
