"""A folder for each simulated site, set up as a hospital's would be, with the plan approved."""

from pathlib import Path
from urllib.parse import quote

from fedmarker.console import note
from fedmarker.errors import FedmarkerError
from fedmarker.files import default_cache
from fedmarker.options import unknown
from fedmarker.study.plan import Plan
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import find_sites
from fedmarker_client.approvals import approve
from fedmarker_client.home import SiteHome, SiteSettings


def set_up_sites(plan: Plan, data: Path, folder: Path) -> dict[str, Path]:
    sources = find_sites(data.absolute())
    if None in sources and len(plan.sites.all) > 1:
        raise FedmarkerError(f"{data} has no `site` column. Add one that names each row's site.")
    by_key = {name_key(name or plan.sites.train[0]): source for name, source in sources.items()}
    homes = {}
    for name in plan.sites.all:
        if name_key(name) not in by_key:
            raise FedmarkerError(f"In {data}: {unknown('site', name, map(str, sources))}")
        source = by_key[name_key(name)]
        home = SiteHome(folder / quote(name, safe="").replace(".", "%2E"))
        if home.path.exists() and not home.approvals.exists() and any(home.path.iterdir()):
            raise FedmarkerError(f"{home.path} holds other files. Give another folder as --out.")
        approve(home, plan)
        home.write_settings(
            SiteSettings(
                name=name,
                table=source.path,
                table_site=source.site,
                cache=default_cache().absolute(),
            )
        )
        homes[name] = home.path
    if ignored := [name for name in sources if name and name_key(name) not in map(name_key, homes)]:
        note(f"Not in the study, so ignored: {', '.join(ignored)}")
    return homes
