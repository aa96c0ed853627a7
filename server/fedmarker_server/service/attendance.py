"""Who is there, as a running study sees it, and how long it waits for those who are not."""

import time
from collections.abc import Collection

from fedmarker.daemon import announce
from fedmarker.errors import FedmarkerError
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.live import Presence, Service, service_notice
from fedmarker_server.service.roster import Roster

LOOK_S = 0.2
RESUME = "Nothing is lost: the same command resumes the study."
SERVICE = ""  # no site has this name


class Attendance:
    def __init__(self, home: CoordinatorHome, deadline_s: float) -> None:
        self._notice, self._roster = service_notice(home), Roster(home)
        self._deadline_s = deadline_s
        self._missing_since: dict[str, float] = {}
        self._looked = -LOOK_S
        self.service: Service | None = None

    def check_enrolled(self, sites: Collection[str]) -> None:
        members, problems = self._roster.members(), []
        for site in sites:
            if site not in members:
                problems.append(f"Site {site} is not enrolled: invite it, or check its spelling.")
            elif members[site].state == "invited":
                problems.append(f"Site {site} is invited, and must now run `fedmarker site join`.")
            elif members[site].state == "revoked":
                problems.append(f"Site {site} is revoked: invite it again, or change the study.")
        if problems:
            raise FedmarkerError("\n".join(problems))

    def look(self, sites: Collection[str], *, now: bool = False) -> dict[str, Presence]:
        """Those of `sites` that have connected. Raises once one has been missing for too long."""
        if now or time.monotonic() - self._looked >= LOOK_S:
            self.service, self._looked = self._notice.read(), time.monotonic()
        if self.service is None or self.service.superlink is None:
            self._wait_for([SERVICE])
            return {}
        known = {site: self.service.sites[site] for site in sites if site in self.service.sites}
        self._wait_for([site for site in sites if site not in known or not known[site].online])
        return known

    def _wait_for(self, missing: list[str]) -> None:
        now = time.monotonic()
        if missing and missing != [SERVICE]:
            self.check_enrolled(missing)
        for name in missing:
            if name not in self._missing_since:
                who = f"site {name}" if name else "`fedmarker coordinator start`"
                announce(f"Waiting up to {self._minutes} for {who}.")
        self._missing_since = {name: self._missing_since.get(name, now) for name in missing}
        if any(now - since >= self._deadline_s for since in self._missing_since.values()):
            raise FedmarkerError("\n".join([*map(self._complaint, missing), RESUME]))

    def _complaint(self, name: str) -> str:
        if name == SERVICE:
            return (
                f"The coordinator's service did not come up within {self._minutes}. "
                "Run `fedmarker coordinator start` for this folder."
            )
        return (
            f"Site {name} is not connected, and the wait of {self._minutes} is over. "
            "Ask it to run `fedmarker site start`."
        )

    @property
    def _minutes(self) -> str:
        return f"{self._deadline_s / 60:g} min"
