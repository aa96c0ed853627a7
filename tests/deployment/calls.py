"""Sites and commands in the test's own process, where starting one would only cost time."""

from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.enrolment import Invitation
from fedmarker_client.connection.joining import join_federation
from fedmarker_client.connection.route import Route
from fedmarker_client.flower.keys import NodeKey
from tests.support import cohort

ROWS = cohort(0, sizes=(20,)).drop(columns="site")


def coordinator(home, *arguments):
    words = ["coordinator", *map(str, arguments), "--dir", str(home.path)]
    return CliRunner().invoke(build_app(), words, catch_exceptions=False).output


def invite(federation, site):
    coordinator(federation.home, "invite", site, "--out", out := federation.folder / f"{site}.inv")
    return Invitation.read(out)


def join(federation, invitation, folder=None, proxy=None):
    """Returns the site's route and key."""
    folder = folder or invitation.enrolment.site
    home, table = federation.site(folder), federation.write_table(folder, ROWS)
    join_federation(home, invitation, table=table, proxy=proxy)
    route = Route.read(home)
    return route, NodeKey(home.keys / route.key_file)


def moved(invitation, **changes):
    address = invitation.coordinator.model_copy(update=changes)
    return invitation.model_copy(update={"coordinator": address})
