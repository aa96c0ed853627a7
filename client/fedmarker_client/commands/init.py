"""`fedmarker site init`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedmarker.errors import FedmarkerError

_LINES_SHOWN = 60


def init(
    table: Annotated[Path, Option(help="The spreadsheet of patients, CSV or xlsx.")],
    export: Annotated[
        Path | None, Argument(help="A folder of scans and masks, in any layout. It is only read.")
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="The spreadsheet's column of patient ids.")
    ] = None,
    roi: Annotated[
        str | None, Option(metavar="NAME", help="The ROI to take where there are several.")
    ] = None,
    phase: Annotated[
        list[str] | None,
        Option(metavar="NAME=PATTERN", help="A phase, by series description or file name."),
    ] = None,
    folder: Annotated[Path, Option("--dir", help="The site's folder.")] = Path(),
) -> None:
    """Make this folder a site's, for a patient table or for an export and its spreadsheet."""
    from fedmarker_client.home import SiteHome

    home = SiteHome(folder)
    if export is None:
        from fedmarker_client.setup import set_up_site

        if id_column or roi or phase:
            raise FedmarkerError("--id-column, --roi and --phase need an export. Give its folder.")
        set_up_site(home, name=None, table=table)
        print(f"{len(home.table().read())} patients. Settings are in {home.settings_file}.")
        return

    from fedmarker_client.export.intake import take_export

    phases = _phases(phase or [])
    try:
        done = take_export(home, export, table, id_column=id_column, roi=roi, phases=phases)
    except OSError as error:
        raise FedmarkerError(
            f"Cannot use {error.filename or folder}: {error.strerror}. Close it if it is open in "
            "another program, or give another --dir."
        ) from error
    lines = [line for problem in done.problems for line in str(problem).splitlines()]
    for line in lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN):
        print(line)
    print(f"{done.complete} of {done.patients} patients have a scan and a mask in {done.table}.")
    if done.problems:
        print(f"{len(done.problems)} to look at, listed in {done.problems_file}.")
    print("Next: `fedmarker site check`. You may edit the table, and run this again.")


def _phases(options: list[str]) -> dict[str, str]:
    phases = {}
    for option in options:
        name, _, pattern = option.partition("=")
        if not re.fullmatch(r"\w+", name) or not pattern.strip("|") or name.casefold() in phases:
            raise FedmarkerError(
                f"--phase {option!r} is not NAME=PATTERN with a one-word name of its own. "
                "Write, for example, --phase 'venous=portal|venous'."
            )
        phases[name.casefold()] = pattern
    return phases
