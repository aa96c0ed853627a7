"""Run a study with all its sites on this machine."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from fedmarker.errors import FedmarkerError
from fedmarker.evaluation.assessment import Study
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.transport import Transport
from fedmarker.files import write_atomically
from fedmarker.options import read_options, unknown
from fedmarker.study.plan import Plan
from fedmarker.study.results import Results
from fedmarker.study.saved_files import check_apart
from fedmarker_client.approvals import Approvals
from fedmarker_client.home import SiteHome
from fedmarker_server.conduct import conduct_study, journal_of, sole_writer
from fedmarker_simulation.engines.embedded import embedded_engine
from fedmarker_simulation.pooled_fit import add_pooled_fits
from fedmarker_simulation.sites import set_up_sites
from fedmarker_simulation.splitting.deal import Deal
from fedmarker_simulation.splitting.table import dealt_cohort


def simulate_study(
    study: Path,
    *,
    data: Path,
    out: Path,
    engine: str = "embedded",
    synthetic: bool = False,
    restart: bool = False,
    deal: Deal | None = None,
) -> Results:
    """Write the report, results and models to `out`, and print a summary."""
    plan = read_options(study, Plan)
    check_apart(plan, out)
    with (
        sole_writer(out),
        dealt_cohort(plan, data, out / "split", deal) if deal else nullcontext(data) as cohort,
    ):
        homes = set_up_sites(plan, cohort, out / "sites")
        _prepare_journal(plan, homes, out, restart=restart)

        def finish(finished: Study) -> None:
            add_pooled_fits(plan, homes, finished)
            if deal:
                _mark_split(finished, deal)

        try:
            with _start(engine, homes) as transport:
                return conduct_study(
                    plan, transport, out, deadline_s=0, synthetic=synthetic, finish=finish
                )
        except SiteRefusedError as error:
            # Here, unlike in a deployment, the user owns every site and may read its log.
            causes = (f"Site {s}: {_last_entry(homes[s], code)}" for s, code in error.codes.items())
            raise FedmarkerError("\n".join(causes)) from error


def _prepare_journal(plan: Plan, homes: Mapping[str, Path], out: Path, *, restart: bool) -> None:
    """An interrupted simulation resumes only on the patients that it began with."""
    cohorts = [Approvals(SiteHome(home)).approval(plan.hash).cohort for home in homes.values()]
    stamp, cohort = out / "sites" / ".cohorts" / plan.hash, " ".join(cohorts).encode()
    if restart or not stamp.exists() or stamp.read_bytes() != cohort:
        journal_of(plan, out).close()
        write_atomically(stamp, cohort)


def _mark_split(study: Study, deal: Deal) -> None:
    """A model file travels without the report, so its card claims no external validation."""
    study.results.split = deal.describe()
    for name, model in study.models.items():
        card = model.card.model_copy(update={"external_auc": None})
        study.models[name] = model.model_copy(update={"card": card})


def _start(engine: str, homes: Mapping[str, Path]) -> AbstractContextManager[Transport]:
    if engine == "embedded":
        return embedded_engine(homes)
    if engine == "flower":
        from fedmarker_simulation.engines.flower import flower_engine

        return flower_engine(homes)
    raise FedmarkerError(unknown("engine", engine, ["embedded", "flower"]))


def _last_entry(home: Path, code: str) -> str:
    return SiteHome(home).log.read_text("utf-8").rpartition(f"[{code}] ")[2].strip() or code
