"""`fedmarker site check`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fedmarker.errors import FedmarkerError


def check(
    folder: Annotated[Path, Option("--dir", help="The site's folder.")] = Path(),
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            dir_okay=False,
            help="The report. Default: check.html in the site's folder.",
        ),
    ] = None,
) -> None:
    """Check this machine and every patient, and write a report that stays at the hospital."""
    from fedmarker.files import write_atomically
    from fedmarker_client.check.cohort import check_cohort
    from fedmarker_client.check.machine import check_machine
    from fedmarker_client.check.report import may_replace, render_page, summary
    from fedmarker_client.home import SiteHome

    home, out = SiteHome(folder), out or folder / "check.html"
    settings, table = home.settings(), home.table().read()
    if not may_replace(out):
        raise FedmarkerError(f"{out} exists and is not a site check. Name another file as --out.")
    machine = check_machine(settings.device)
    cohort = check_cohort(settings.name, table, cache=folder / settings.cache)
    write_atomically(out, render_page(cohort, machine).encode(errors="replace"), private=True)
    print(summary(cohort, machine))
    print(f"Report: {out}. It names patients, so it must not leave the hospital.")
    if failed := [verdict.name for verdict in machine if not verdict.passed]:
        raise FedmarkerError(f"This machine failed: {', '.join(failed)}. The fix is given above.")
    if not cohort.included:
        raise FedmarkerError("No patient is usable. Fix the problems above, and check again.")
