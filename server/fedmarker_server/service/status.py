"""`coordinator status`."""

from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.identity import address
from fedmarker_server.service.live import Presence, Progress, progress_notice, service_notice
from fedmarker_server.service.roster import Member, Roster


def describe(home: CoordinatorHome) -> str:
    url = address(home, home.settings()).url
    service, members = service_notice(home).read(), Roster(home).members()
    if service is None:
        state = "stopped. Run `fedmarker coordinator start`."
    else:
        state = f"{'running' if service.superlink else 'starting'} at {url}"
    present = service.sites if service else {}
    width = max(map(len, members), default=0)
    sites = [f"  {s:{width}}  {_site(m, present.get(s))}" for s, m in sorted(members.items())]
    return "\n".join(
        [
            f"Service: {state}",
            "Sites:" if sites else "Sites: none. Run `fedmarker coordinator invite SITE`.",
            *sites,
            f"Study: {_study(progress_notice(home).read())}",
        ]
    )


def _site(member: Member, presence: Presence | None) -> str:
    if member.state == "invited":
        return f"invited, {'expired' if member.expired else 'until'} {member.expires:%Y-%m-%d}"
    if member.state == "enrolled":
        return "online" if presence and presence.online else "enrolled, offline"
    return member.state


def _study(progress: Progress | None) -> str:
    if progress is None:
        return "none is running"
    phase = f"running, round {progress.round}" if progress.phase == "running" else progress.phase
    waiting = f", waiting for {', '.join(progress.waiting)}" if progress.waiting else ""
    return f"{progress.study}: {phase}{waiting}"
