"""`fedmarker coordinator`."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fedmarker.errors import FedmarkerError

app = Typer(help="Run a federation and its studies.", no_args_is_help=True)

Folder = Annotated[Path, Option("--dir", help="The coordinator's folder.")]
Site = Annotated[str, Argument(help="The site's name, as studies will write it.")]


@app.command()
def init(
    host: Annotated[str, Option(help="The name or IP address by which sites reach this machine.")],
    port: Annotated[int, Option(min=1, max=65535, help="The one public port.")] = 8443,
    certificate: Annotated[Path | None, Option(help="Your own certificate and chain.")] = None,
    key: Annotated[Path | None, Option(help="Its private key.")] = None,
    folder: Folder = Path(),
) -> None:
    """Make a coordinator's folder, with a certificate unless you bring your own."""
    from fedmarker_server.service.home import CoordinatorHome
    from fedmarker_server.service.identity import initialise

    if (certificate is None) != (key is None):
        raise FedmarkerError("Give both --certificate and --key, or neither.")
    own = (certificate, key) if certificate and key else None
    initialise(CoordinatorHome(folder), host, port, own)
    print(f"The coordinator is set up in {folder.resolve()}. Open port {port} to the sites.")
    print("Next: `fedmarker coordinator start`, and `fedmarker coordinator invite SITE` for each.")


@app.command()
def invite(
    site: Site,
    out: Annotated[Path | None, Option(help="The file to write (SITE.invitation).")] = None,
    folder: Folder = Path(),
) -> None:
    """Write an invitation that one site can use once."""
    from pydantic import TypeAdapter, ValidationError

    from fedmarker.enrolment import Invitation
    from fedmarker.files import write_atomically
    from fedmarker.study.names import Name
    from fedmarker_server.service.home import CoordinatorHome
    from fedmarker_server.service.identity import address
    from fedmarker_server.service.roster import INVITATION_LIFETIME, Roster

    home = CoordinatorHome(folder)
    coordinator = address(home, home.settings())
    try:
        site = TypeAdapter(Name).validate_python(site.strip())
    except ValidationError as error:
        raise FedmarkerError("A site's name is one line of 1 to 100 characters.") from error
    out = out or Path(re.sub(r"[^\w-]", "_", site) + ".invitation")
    if out.exists():
        try:
            replaces_own = Invitation.read(out).enrolment.site == site
        except FedmarkerError:
            replaces_own = False
        if not replaces_own:
            raise FedmarkerError(f"{out} exists. Name another file with --out.")
    with Roster(home).invite(site) as enrolment:
        invitation = Invitation(coordinator=coordinator, enrolment=enrolment)
        write_atomically(out, invitation.dump(), private=True)
    print(f"Send {out} to site {site} by a private channel.")
    print(f"It works once, within {INVITATION_LIFETIME.days} days, with `fedmarker site join`.")


@app.command()
def start(
    bind: Annotated[str | None, Option(help="The address to listen on (all of them).")] = None,
    metrics: Annotated[str | None, Option(help="HOST:PORT or off (127.0.0.1:9464).")] = None,
    folder: Folder = Path(),
) -> None:
    """Serve the sites, in the foreground, until stopped."""
    with suppress(KeyboardInterrupt):
        from fedmarker_server.service.home import CoordinatorHome
        from fedmarker_server.service.supervisor import run_service

        run_service(CoordinatorHome(folder), bind=bind, metrics=metrics)


@app.command()
def run(
    study: Annotated[Path, Argument(help="The study's YAML file.")],
    out: Annotated[Path, Option(help="The folder for the report, results and models.")],
    deadline: Annotated[
        float, Option(min=0, help="Minutes to wait for an approval or a missing site.")
    ] = 60,
    restart: Annotated[bool, Option("--restart", help="Begin anew instead of resuming.")] = False,
    folder: Folder = Path(),
) -> None:
    """Run a study with the enrolled sites, or resume it."""
    from fedmarker_server.service.home import CoordinatorHome
    from fedmarker_server.service.study import run_deployed_study

    home = CoordinatorHome(folder)
    run_deployed_study(home, study, out, deadline_s=60 * deadline, restart=restart)


@app.command()
def status(
    watch: Annotated[bool, Option("--watch", help="Show each change, until Ctrl-C.")] = False,
    folder: Folder = Path(),
) -> None:
    """Show the sites, and the progress of the running study."""
    from fedmarker_server.service.home import CoordinatorHome
    from fedmarker_server.service.status import describe

    home = CoordinatorHome(folder)
    print(shown := describe(home), flush=True)
    with suppress(KeyboardInterrupt):
        while watch:
            time.sleep(1)
            if (text := describe(home)) != shown:
                print(f"\n{text}", flush=True)
                shown = text


@app.command()
def revoke(site: Site, folder: Folder = Path()) -> None:
    """Shut a site out at once, or cancel its invitation."""
    from fedmarker_server.service.home import CoordinatorHome
    from fedmarker_server.service.roster import Roster

    home = CoordinatorHome(folder)
    home.settings()
    Roster(home).revoke(site)
    print(f"Site {site} is revoked. A new invitation would let it join again.")
