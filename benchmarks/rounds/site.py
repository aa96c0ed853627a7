"""One site's process: `site join`, then `site start` with the benchmark's work for a study's."""

import sys
from pathlib import Path

from fedmarker.enrolment import Invitation
from fedmarker_client.connection.joining import join_federation
from fedmarker_client.connection.running import run_site
from fedmarker_client.home import SiteHome
from rounds.sums import Site, site_names


def main(file: Path, sites: int) -> None:
    invitation, home = Invitation.read(file), SiteHome(file.with_suffix(""))
    table = file.with_suffix(".csv")
    table.write_text("patient_id,age\nunused,1\n")
    join_federation(home, invitation, table=table, proxy=None)
    run_site(home, metrics="off", handle=Site(invitation.enrolment.site, site_names(sites)).handle)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
