"""One patient's image, mask and ROI. What is not certain stays empty, with its candidates."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fedmarker.errors import CaseError
from fedmarker.imaging.dicom.choice import candidates
from fedmarker.imaging.drawing import Drawing
from fedmarker.imaging.mask_formats import read_drawing
from fedmarker.imaging.volumes import is_volume_file
from fedmarker_client.export.contents import Mask, Scan
from fedmarker_client.export.holdings import Holding
from fedmarker_client.export.names import matches
from fedmarker_client.export.problems import Problem
from fedmarker_client.export.rois import roi_cell, roi_numbers, with_roi

CASE_COLUMNS = ("image", "mask", "roi")


@dataclass
class Matcher:
    patient: str
    holding: Holding
    folder: Path
    """Of the table."""
    roi: str
    phases: Mapping[str, str]
    chosen: Mapping[str, str]
    """The cells that a person has filled in. They settle the others where they can."""
    cells: dict[str, str] = field(default_factory=dict)
    problems: dict[object, Problem] = field(default_factory=dict)
    """By cause, so that a doubt that the phases share is listed once."""
    _drawings: dict[tuple[Mask, str | None], Drawing | None] = field(default_factory=dict)

    def match(self) -> None:
        scans, masks = self.holding.scans, self.holding.masks
        picked = self._chosen_masks("mask")
        wanted = self.chosen.get("roi") or self.roi
        masks = with_roi(masks, wanted, self.patient) or masks
        for phase, pattern in self.phases.items():
            own = self._chosen_scans(f"image_{phase}") or [
                scan for scan in scans if matches(pattern, scan.name)
            ]
            drawn = self._chosen_masks(f"mask_{phase}") or self._drawn_on(own, masks, pattern)
            drawn = [mask for mask in drawn if mask in picked] or drawn
            fitting = self._fitting(own, drawn, wanted)
            self._settle_image(f"image_{phase}", fitting or own, f"No scan matches {pattern!r}.")
            if own:
                self._settle_mask(f"_{phase}", drawn, wanted)

        masks = picked or masks
        first = [self.chosen.get(c) or self.cells[c] for c in self.cells if c[:5] == "image"][:1]
        default = self._chosen_scans("image") or [s for s in scans if self._cell(s.path) in first]
        if default and len(masks) > 1:
            pattern = "" if "image" in self.chosen else next(iter(self.phases.values()), "")
            masks = self._drawn_on(default, masks, pattern) or masks
        fitting = self._fitting(scans, masks, wanted) if masks else scans
        absent = "The mask was drawn on a series that the export lacks." if scans else "No scan."
        self._settle_image("image", [s for s in fitting if s in default] or fitting, absent)
        self._settle_mask("", masks, wanted)

    def _drawn_on(self, scans: Sequence[Scan], masks: Sequence[Mask], pattern: str) -> list[Mask]:
        """The masks that name these scans or their phase, or else those that can lie on them."""
        wanted, every = self.chosen.get("roi") or self.roi, self.holding.scans
        fits = {mask: self._fitting(every, [mask], wanted) for mask in masks}
        named = [
            mask for mask in masks if is_volume_file(mask.path) and matches(pattern, mask.name)
        ]
        own = [mask for mask in masks if fits[mask] and set(fits[mask]) <= set(scans)]
        usable = [mask for mask in masks if self._fitting(scans, [mask], wanted)]
        free = [m for m in usable if not any(matches(p, m.name) for p in self.phases.values())]
        return [mask for mask in masks if mask in named or mask in own] or free or usable

    def _fitting(self, scans: Sequence[Scan], masks: Sequence[Mask], wanted: str) -> list[Scan]:
        """The scans that any of the masks may have been drawn on."""
        stacks = [scan.stack for scan in scans if scan.stack]
        found: set[Scan] = set()
        for mask in masks:
            drawings = list(self._telling_drawings(mask, wanted)) if stacks else []
            if not drawings:
                return list(scans)
            for drawing in drawings:
                possible = set(map(id, candidates(stacks, drawing)))
                found.update(scan for scan in scans if id(scan.stack) in possible)
                if not possible or is_volume_file(mask.path):
                    found.update(scan for scan in scans if not scan.stack)
        return [scan for scan in scans if scan in found]

    def _telling_drawings(self, mask: Mask, wanted: str) -> Iterator[Drawing]:
        """The ROIs in question. One speaks for all in a file that names a single stack."""
        series = [scan.stack.header.series for scan in self.holding.scans if scan.stack]
        rois: list[str | None] = [str(number) for number in roi_numbers(mask, wanted) or mask.rois]
        for drawing in filter(None, (self._drawing(mask, roi) for roi in rois or [None])):
            yield drawing
            if len(series) == 1 or sum(each in drawing.references.series for each in series) == 1:
                return

    def _drawing(self, mask: Mask, roi: str | None) -> Drawing | None:
        if (mask, roi) not in self._drawings:
            try:
                self._drawings[mask, roi] = read_drawing(mask.path, roi)
            except CaseError as error:
                self._drawings[mask, roi] = None
                if len(mask.rois) <= 1:
                    self.problems[mask] = Problem(self.patient, error.message)
        return self._drawings[mask, roi]

    def _settle_image(self, column: str, scans: Sequence[Scan], absent: str) -> None:
        self.cells[column] = self._cell(scans[0].path) if len(scans) == 1 else ""
        if len(scans) != 1:
            shown = scans or self.holding.scans
            options = [(self._cell(s.path), s.stack.describe() if s.stack else "") for s in shown]
            self._ask(column, f"{len(scans)} scans fit." if scans else absent, options)

    def _settle_mask(self, suffix: str, masks: Sequence[Mask], wanted: str) -> None:
        column, roi_column = f"mask{suffix}", f"roi{suffix}"
        wanted = self.chosen.get(roi_column) or wanted
        lacking = bool(masks) and not with_roi(masks, wanted, self.patient)
        # With an empty `roi`, a mask's only ROI would be read, though another was asked for.
        picked = self._chosen_masks(column) or self._chosen_masks("mask")
        if self.chosen.get(column) and not self._chosen_masks(column):
            return  # a file from elsewhere, of whose ROIs nothing is known
        if len(masks) != 1 or (lacking and len(masks[0].rois) < 2 and masks != picked):
            cause = f"No mask has the ROI {wanted!r}." if lacking else f"{len(masks)} masks fit."
            options = [
                (self._cell(m.path), ", ".join(filter(None, m.rois.values()))) for m in masks
            ]
            self._ask(column, cause if masks else "No mask.", options)
            return
        mask = masks[0]
        self.cells[column] = self._cell(mask.path)
        numbers = roi_numbers(mask, wanted) or list(mask.rois)
        if len(numbers) == 1:
            self.cells[roi_column] = roi_cell(mask, numbers[0])
        elif numbers:
            cause = f"The mask has no ROI {wanted!r}." if lacking else f"{len(numbers)} ROIs fit."
            self._ask(roi_column, cause, [(roi_cell(mask, number), "") for number in numbers])

    def _ask(self, column: str, cause: str, options: Sequence[tuple[str, str]]) -> None:
        if not self.chosen.get(column):
            paste = f"Paste one of these into `{column}`" + ", or give --roi" * (column == "roi")
            fix = f"{paste}:" if options else f"Export one, or put its path into `{column}`."
            self.problems[cause, *options] = Problem(self.patient, f"{cause} {fix}", options)

    def _chosen_scans(self, column: str) -> list[Scan]:
        return [scan for scan in self.holding.scans if self._is_chosen(column, scan.path)]

    def _chosen_masks(self, column: str) -> list[Mask]:
        return [mask for mask in self.holding.masks if self._is_chosen(column, mask.path)]

    def _is_chosen(self, column: str, path: Path) -> bool:
        cell = self.chosen.get(column, "").strip().replace("\\", "/")
        return bool(cell) and os.path.realpath(self.folder / cell) == os.path.realpath(path)

    def _cell(self, path: Path) -> str:
        if not path.is_relative_to(self.folder):
            return path.as_posix()
        relative = path.relative_to(self.folder).as_posix()
        return relative if relative[0].isalpha() and "/" in relative else f"./{relative}"
