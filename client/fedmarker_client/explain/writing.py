"""Each patient's pictures, arrays and tables, and a page that shows them."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fedmarker.console import note, progress
from fedmarker.methods.view import Floats
from fedmarker.pages import page_templates
from fedmarker.tables.export import csv_bytes
from fedmarker_client.explain.cohort import Explained, explain_all, outlines
from fedmarker_client.explain.folder import Folder, safe_name
from fedmarker_client.explain.pictures import bars_picture, features_picture, maps_picture
from fedmarker_client.explain.results import Contributions, Explanation
from fedmarker_client.scoring import Scorer

INDEX = "index.html"
_NUMBERS = ("score", "unit", "total", "base", "error")


def write_explanations(path: Path, scorers: Sequence[Scorer], background: Sequence[Scorer]) -> None:
    """With no background, a public baseline stands in."""
    folder, scorers = Folder(path), [scorer for scorer in scorers if scorer.ids]
    folder.check(INDEX)
    if not scorers:
        note("No patient has a score, so there is nothing to explain.")
        return
    background = [scorer for scorer in background if scorer.ids]
    count = sum(len(scorer.ids) for scorer in background)
    patients: dict[str, dict[str, Any]] = {}
    with progress("Explanations") as advance:
        for each in explain_all(scorers, background):
            patient, view = each.scorer.ids[each.row], each.view
            home = safe_name(patient, each.scorer.origin)
            stem = f"{home}/{safe_name(each.name, view.model, view.outcome)}"
            files = patients.setdefault(home, {"id": patient, "files": []})["files"]
            for ending, content in _files(each, count):
                folder.write(stem + ending, content)
                files.append(stem + ending)
            advance()
    page = page_templates(__package__).get_template(INDEX).render(patients=patients)
    folder.write(INDEX, page.encode())
    note(f"The explanations are in {path / INDEX}.")


def _files(each: Explained, background: int) -> Iterator[tuple[str, bytes]]:
    found, source = each.explanation, each.view.layout.source
    title = f"{each.scorer.ids[each.row][:40]}: {each.name} {found.score:.3f} (research use only)"
    about = f"Model {each.view.model}, outcome {each.view.outcome}"
    sums = [_balance(found), _background(found, background)]
    arrays: dict[str, Any] = {key: getattr(found, key) for key in _NUMBERS}
    if (maps := found.maps) and source and source.crop:
        tumour = outlines(each.scorer, each.row, source)
        parts = ["tumour crop", "whole scan, stretched to a cube"][: source.crop.channels]
        phases = [f"{phase} phase, " for phase in source.phases] or [""]
        window = f"window {source.crop.window.level:g}/{source.crop.window.width:g}"
        window += ", equalised" * source.crop.equalise
        for channel, label in enumerate(phase + part for phase in phases for part in parts):
            heading = [title, f"{about}: {label}, {window}", *sums]
            yield f".maps{channel + 1}.png", maps_picture(maps, tumour, channel, heading)
        legend = (
            "Middle axial plane, patient's right on the left. Each runs from dark (low) to yellow."
        )
        yield ".features.png", features_picture(maps, [title, f"{about}: feature maps", legend])
        early, late = maps.features.values()
        grids: dict[str, Floats] = {"cam": maps.cam, "shap": maps.shap, "tumour": tumour}
        arrays |= {name: grid.astype(np.float32) for name, grid in grids.items()}
        arrays |= {"views": maps.views, "early": early, "late": late, "cam_layer": maps.cam_layer}
    if table := found.table:
        heading = [title, f"{about}: {found.method}", *sums]
        scan = found.scan_share if maps else None
        yield ".contributions.png", bars_picture(table, scan, found.unit, heading)
        yield ".contributions.csv", _csv(found, table)
        arrays |= {"features": table.names, "values": table.values, "contributions": table.shares}
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    yield ".npz", content.getvalue()


def _balance(found: Explanation) -> str:
    terms = {
        "from the scan": found.scan_share if found.maps else None,
        "from the features": found.table_share if found.table else None,
        "sampling error": found.error if abs(found.error) >= 5e-4 else None,
    }
    sums = (f"{'+-'[v < 0]} {abs(v):.3f} {name}" for name, v in terms.items() if v is not None)
    start = f"{found.unit.capitalize()} {found.total:.3f} = {found.base:.3f} background "
    return start + " ".join(sums)


def _background(found: Explanation, patients: int) -> str:
    if patients:
        return f"Background: the mean of {patients} local patient{'s' * (patients > 1)}"
    parts = {"a blank scan": found.maps, "each feature at the model's centre": found.table}
    used = " and ".join(text for text, present in parts.items() if present)
    return f"Background: no patients, but a public baseline ({used})"


def _csv(found: Explanation, table: Contributions) -> bytes:
    values = [value if np.isfinite(value) else None for value in table.values]
    rows = sorted(zip(table.names, values, table.shares, strict=True), key=lambda r: -abs(r[2]))
    return csv_bytes(["feature", "value", "contribution", "unit"], [(*r, found.unit) for r in rows])
