"""A copy of the user's table in which each patient has a simulated site."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from fedmarker.console import note
from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.files import write_atomically
from fedmarker.options import read_options
from fedmarker.study.outcome import read_labels
from fedmarker.study.plan import Plan
from fedmarker.tables.numbers import read_number
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import SITE_COLUMN, TableMapping, TableSource, find_sites
from fedmarker.tables.table import PatientTable
from fedmarker_client.cohort import phases
from fedmarker_simulation.sites import claim_folder
from fedmarker_simulation.splitting.deal import Deal


@contextmanager
def dealt_cohort(plan: Plan, data: Path, folder: Path, deal: Deal) -> Iterator[Path]:
    """Write the copy to `folder`, which then serves as `--data`. Errors name the original."""
    table, mapping = _read_cohort(data.absolute())
    copy = folder.absolute() / "patients.csv"
    if table.path.resolve().is_relative_to(folder.resolve()):
        raise FedmarkerError(f"The split would replace {table.path}. Give another folder as --out.")
    sites = deal.sites(plan, table.ids, read_labels(plan.outcomes, table))
    if not table.find(SITE_COLUMN) and SITE_COLUMN in map(name_key, mapping.columns.values()):
        # The file's own `site` means something else, such as where the tumour lies.
        columns = mapping.columns | {SITE_COLUMN: "simulated_site"}
        mapping = mapping.model_copy(update={"columns": columns})

    claim_folder(folder)
    write_atomically(
        copy, _copy(table, mapping, {SITE_COLUMN: sites, **_paths(table)}), private=True
    )
    labels = {name: own for name, own in mapping.labels.items() if name_key(name) != SITE_COLUMN}
    settings = yaml.safe_dump({"columns": mapping.columns, "labels": labels}, allow_unicode=True)
    write_atomically(folder / "site.yaml", settings.encode())

    if table.find(SITE_COLUMN):
        note(f"With --split, the sites in {table.path} are ignored.")
    sizes = Counter(sites)
    shares = ", ".join(f"{site} {sizes[site]}" for site in plan.sites.all)
    note(f"Dealt {len(table)} patients {deal.describe()}: {shares}. See {copy}")
    try:
        yield folder
    except FedmarkerError as error:
        if str(copy) not in str(error):
            raise
        raise FedmarkerError(str(error).replace(str(copy), str(table.path))) from error


def _read_cohort(data: Path) -> tuple[PatientTable, TableMapping]:
    try:
        table = TableSource(path=data).read()
    except LocalError as error:
        if error.code == "duplicate_patient":
            advice = "With --split, patients of different sites need different ids too."
            raise FedmarkerError(f"{error} {advice}") from error
        if error.code != "missing_table":
            raise
        only, *others = (source.path for source in find_sites(data).values())
        if others:
            raise FedmarkerError(
                f"--split deals one table, and {data} holds one for each of {1 + len(others)} "
                f"sites. Give one of them as --data, such as {only}, or drop --split."
            ) from error
        return _read_cohort(only)
    if not (beside := data / "site.yaml").is_file():
        return table, TableMapping()
    return table, read_options(beside, TableMapping, only_known=True)


def _paths(table: PatientTable) -> dict[str, list[str]]:
    """The columns of files, as they must be written in another folder."""
    endings = ["", *(f"_{phase}" for phase in phases(table))]
    names = filter(table.find, (kind + end for kind in ("image", "mask") for end in endings))
    return {name: [str(path or "") for path in table.files(name)] for name in names}


def _copy(table: PatientTable, mapping: TableMapping, new: Mapping[str, list[str]]) -> bytes:
    """All other cells stay as written, so they are read alike, and rows keep their numbers."""
    grid, *_ = table.origin(())
    header = list(grid.header)
    columns = [grid.cells(position) for position in range(len(header))]
    theirs = {name_key(ours): name_key(name) for ours, name in mapping.columns.items()}
    for name, cells in new.items():
        if table.find(name):
            columns[list(map(name_key, header)).index(theirs.get(name, name))] = cells
        else:
            header.append(theirs.get(name, name))
            columns.append(cells)
    rows = dict(zip(grid.row_numbers, zip(*columns, strict=True), strict=True))
    text = io.StringIO()
    below = (rows.get(number, ()) for number in range(2, grid.row_numbers[-1] + 1))
    csv.writer(text).writerows(map(_inert, (header, *below)))
    return text.getvalue().encode()


def _inert(row: Sequence[str]) -> list[str]:
    """A tab keeps a spreadsheet from running a cell. Unlike an apostrophe, it is not read back."""
    return [
        "\t" + cell
        if cell.lstrip().startswith(("=", "+", "-", "@")) and read_number(cell) is None
        else cell
        for cell in row
    ]
