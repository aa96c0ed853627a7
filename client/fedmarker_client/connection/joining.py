"""`site join`: the site makes a key, and the invitation enrols its public half."""

from hashlib import sha256
from pathlib import Path

from fedmarker.enrolment import ENROL_PATH, Invitation
from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import LinkError, post
from fedmarker_client.connection.diagnosis import diagnose
from fedmarker_client.connection.route import Route, route_file
from fedmarker_client.flower.fleet import credentials
from fedmarker_client.flower.keys import NodeKey
from fedmarker_client.home import SiteHome
from fedmarker_client.setup import set_up_site


def join_federation(
    home: SiteHome, invitation: Invitation, *, table: Path | None, proxy: str | None
) -> None:
    """May be repeated, after a failure at any point or to change the proxy."""
    enrolment = invitation.enrolment
    if route_file(home).exists() and (joined := Route.read(home).site) != enrolment.site:
        raise FedmarkerError(
            f"This folder belongs to site {joined}, and the invitation is for {enrolment.site}. "
            "Give each site a folder of its own, with --dir."
        )
    set_up_site(home, name=enrolment.site, table=table)
    # A key per invitation: a repeat finds the same one, and a revoked one is never used again.
    key_file = home.keys / f"node-{sha256(enrolment.token_hash.encode()).hexdigest()[:12]}.key"
    key = NodeKey(key_file) if key_file.exists() else NodeKey.create(key_file)
    route = Route(
        site=enrolment.site, coordinator=invitation.coordinator, key_file=key_file.name, proxy=proxy
    )
    try:
        with route.connect() as client:
            post(client, ENROL_PATH, enrolment.dump(), credentials(key))
    except LinkError as error:
        raise FedmarkerError(diagnose(error, route)) from error
    route.write(home)
