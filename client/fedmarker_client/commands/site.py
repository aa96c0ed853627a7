"""`fedmarker site`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fedmarker_client.commands import check, stewardship
from fedmarker_client.commands.init import init
from fedmarker_client.commands.stewardship import Folder

app = Typer(help="Run a hospital's node.", no_args_is_help=True)


def join(
    invitation: Annotated[Path, Argument(help="The file that the coordinator sent.")],
    table: Annotated[Path | None, Option(help="The patient table.")] = None,
    proxy: Annotated[str | None, Option(help="The proxy to use, in place of HTTPS_PROXY.")] = None,
    folder: Folder = Path(),
) -> None:
    """Enrol this site with a coordinator."""
    from fedmarker.enrolment import Invitation
    from fedmarker_client.connection.joining import join_federation
    from fedmarker_client.home import SiteHome

    read = Invitation.read(invitation)
    join_federation(SiteHome(folder), read, table=table, proxy=proxy)
    print(f"Site {read.enrolment.site} has joined {read.coordinator.url}.")
    print("Next: `fedmarker site start`. Nothing leaves until `fedmarker site approve`.")


def start(
    metrics: Annotated[str | None, Option(help="HOST:PORT or off (127.0.0.1:9465).")] = None,
    folder: Folder = Path(),
) -> None:
    """Answer the coordinator for approved studies, in the foreground, until stopped."""
    with suppress(KeyboardInterrupt):
        from fedmarker_client.connection.running import run_site
        from fedmarker_client.home import SiteHome

        run_site(SiteHome(folder), metrics=metrics)


for command in (init, check.check, join, start, stewardship.approve, stewardship.audit):
    app.command()(command)
