"""What is at fault when a call fails: DNS, the proxy, the port, the certificate or the clock."""

import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from fedmarker.enrolment import REFUSAL_HEADER
from fedmarker.flower.channel import LinkError
from fedmarker_client.connection.route import Route

# OpenSSL's X509_V_ERR_ codes.
NOT_YET_VALID, EXPIRED, OTHER_HOST, OTHER_ADDRESS = 9, 10, 62, 64

NEW_INVITATION = "Ask the coordinator for a new invitation."
FINAL = {
    "unenrolled": f"The coordinator does not know this site's key. {NEW_INVITATION}",
    "revoked": f"The coordinator has revoked this site. {NEW_INVITATION}",
    "invitation_unknown": f"This invitation is unknown, or a newer one exists. {NEW_INVITATION}",
    "invitation_expired": f"This invitation has expired. {NEW_INVITATION}",
    "invitation_used": (
        "This invitation has been used. If that was not you, tell the coordinator now, so that it "
        "revokes the site and invites it again."
    ),
    "key_in_use": "This key belongs to another site. Give each site a folder of its own.",
    "replaced": (
        "Another `fedmarker site start` has connected with this site's key, from a copy of this "
        "folder. Keep only one of them."
    ),
}
"""Refusals that trying again does not cure."""


def is_final(error: LinkError) -> bool:
    return error.headers.get(REFUSAL_HEADER) in FINAL


def diagnose(error: LinkError, route: Route) -> str:
    code = error.headers.get(REFUSAL_HEADER, "")
    if code == "clock":
        return _clock(error.headers.get("date", ""))
    if code in ("starting", "reconnect"):
        return "The coordinator's service is starting, or has just restarted."
    if error.status is not None:
        return FINAL.get(code, str(error))
    return _unanswered(error, route)


def _unanswered(error: LinkError, route: Route) -> str:
    coordinator, proxy = httpx.URL(route.coordinator.url), route.proxy_url()
    target = route.coordinator.url.removeprefix("https://")
    causes = _causes(error)
    fault = causes[-1]
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return _certificate(cause, target)
        if isinstance(cause, socket.gaierror):
            name = f"the proxy {proxy.host}" if proxy else coordinator.host
            return (
                f"DNS: this machine cannot resolve {name}. Check the name and the network"
                f"{'' if proxy else '; if this hospital uses a proxy, set HTTPS_PROXY'}."
            )
        if isinstance(cause, httpx.ProxyError):
            fix = f"Check that the coordinator is running, and ask IT to allow {target}."
            if str(cause).startswith("407"):
                fix = "Give its credentials, as in http://USER:PASSWORD@HOST:PORT."
            return f"Proxy: it refused the connection to {target} ({str(cause)!r}). {fix}"
    if not isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout):
        return f"The connection to {target} broke off."
    if isinstance(fault, ssl.SSLError):
        return (
            f"Port: what answers for {target} did not complete a TLS handshake ({fault.reason}). "
            "Check that the coordinator has this port, and that no firewall cuts the connection."
        )
    if proxy:
        return (
            f"Proxy: no connection through {proxy.netloc.decode()} ({fault}). "
            "Check its address in --proxy or HTTPS_PROXY."
        )
    return (
        f"Port: nothing answers at {target} ({fault}). Check that the coordinator is running and "
        "that firewalls allow this port; if this hospital uses a proxy, set HTTPS_PROXY."
    )


def _certificate(error: ssl.SSLCertVerificationError, target: str) -> str:
    today = f"this machine's date, {datetime.now(UTC):%Y-%m-%d}"
    if error.verify_code == NOT_YET_VALID:
        return f"Clock: the coordinator's certificate is newer than {today}. Set the clock."
    if error.verify_code == EXPIRED:
        return (
            f"Certificate: it has expired by {today}. If that is wrong, set the clock; "
            "otherwise the coordinator must renew its certificate."
        )
    if error.verify_code in (OTHER_HOST, OTHER_ADDRESS):
        return f"Certificate: it is not made out to {target}. Tell the coordinator."
    return (
        f"Certificate: {target} showed one that the invitation does not vouch for "
        f"({error.verify_message}). If a proxy or firewall inspects TLS, ask IT to exempt this "
        "address. If the coordinator was set up anew, ask for a new invitation."
    )


def _clock(date: str) -> str:
    difference = "differs from"
    with suppress(TypeError, ValueError):
        minutes = (datetime.now(UTC) - parsedate_to_datetime(date)).total_seconds() / 60
        difference = f"is {abs(minutes):.0f} minutes {'ahead of' if minutes > 0 else 'behind'}"
    return (
        f"Clock: this machine's {difference} the coordinator's, and they must agree within "
        "2 minutes. Have IT synchronise the one that is wrong."
    )


def _causes(error: BaseException) -> list[BaseException]:
    earlier = error.__cause__ or error.__context__
    return [error, *_causes(earlier)] if earlier else [error]
