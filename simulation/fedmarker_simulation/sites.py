"""A folder for each simulated site, set up as a hospital's would be, with the plan approved."""

from pathlib import Path
from urllib.parse import quote

from fedmarker.console import note
from fedmarker.errors import FedmarkerError
from fedmarker.files import default_cache, write_atomically
from fedmarker.options import unknown
from fedmarker.privacy.masks import public_key
from fedmarker.study.plan import Plan
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import TableSource, find_sites
from fedmarker_client.approvals import Approvals, Terms
from fedmarker_client.home import SiteHome, SiteSettings
from fedmarker_client.policy import Policy
from fedmarker_client.snapshot import Snapshot

_MARK = "simulated"


def claim_folder(folder: Path) -> None:
    """Mark it as a simulation's, unless it holds files that are not."""
    if not (folder / _MARK).exists() and any(folder.glob("*")):
        raise FedmarkerError(f"{folder} holds other files. Give another folder as --out.")
    write_atomically(folder / _MARK, b"")


def sources_of(plan: Plan, data: Path) -> dict[str, TableSource]:
    sources = find_sites(data.absolute())
    if None in sources and len(plan.sites.all) > 1:
        raise FedmarkerError(
            f"{data} has no `site` column. Add one that names each row's site, or let "
            "`--split even` deal the patients among the sites."
        )
    by_key = {name_key(name or plan.sites.all[0]): source for name, source in sources.items()}
    for name in plan.sites.all:
        if name_key(name) not in by_key:
            raise FedmarkerError(f"In {data}: {unknown('site', name, map(str, sources))}")
    named = set(map(name_key, plan.sites.all))
    if ignored := [name for name in sources if name and name_key(name) not in named]:
        note(f"Not in the study, so ignored: {', '.join(ignored)}")
    return {name: by_key[name_key(name)] for name in plan.sites.all}


def set_up_sites(plan: Plan, data: Path, folder: Path) -> dict[str, Path]:
    homes = {}
    for name, source in sources_of(plan, data).items():
        home = homes[name] = SiteHome(folder / quote(name, safe="").replace(".", "%2E"))
        claim_folder(home.path)
        home.write_settings(
            SiteSettings(
                name=name,
                table=source.path,
                table_site=source.site,
                cache=default_cache().absolute(),
                policy=Policy(
                    min_cell=plan.min_cell, require_masking=plan.masking, epsilon_budget=None
                ),
            )
        )

    masking = plan.sites.train if plan.masked else ()
    peers = {name: public_key(homes[name].secret("mask")) for name in masking}
    for name, home in homes.items():
        terms = Terms(plan=plan, peers=peers if name in peers else {})
        Approvals(home).approve(terms, Snapshot.of(plan, home.table().read()))
    return {name: home.path for name, home in homes.items()}
