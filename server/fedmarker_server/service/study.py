"""`coordinator run`: a study over the service's transport, with its progress on view."""

from pathlib import Path

from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.flower.timing import heartbeats
from fedmarker.options import read_options
from fedmarker.study.plan import Plan
from fedmarker.study.results import Results
from fedmarker_server.conduct import Event, conduct_study
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.live import Progress, progress_notice
from fedmarker_server.service.metrics import Tally
from fedmarker_server.service.transport import ServiceTransport, open_transport

POST_S = 0.5


class Observer:
    def __init__(self, home: CoordinatorHome, study: str, transport: ServiceTransport) -> None:
        self._notice, self._study, self._transport = progress_notice(home), study, transport
        self._event = Event(phase="approval", round=0, waiting=())

    def observe(self, event: Event) -> None:
        self._event = event

    def post(self) -> None:
        event = self._event
        waiting = {*self._transport.pending, *(event.waiting if event.phase == "approval" else ())}
        self._notice.post(
            Progress(
                study=self._study,
                phase=event.phase,
                round=event.round + 1,
                waiting=tuple(sorted(waiting)),
            )
        )

    def on_round(self, seconds: float) -> None:
        if self._event.phase == "running":
            self.tally(Tally(round_seconds=seconds))

    def tally(self, tally: Tally) -> None:
        if service := self._transport.attendance.service:
            tally.send(service.tally_port)


def run_deployed_study(
    home: CoordinatorHome, study: Path, out: Path, *, deadline_s: float, restart: bool
) -> Results:
    plan = read_options(study, Plan)
    with open_transport(home, plan.sites.all, deadline_s=deadline_s) as transport:
        observer = Observer(home, plan.name, transport)
        transport.on_round = observer.on_round
        try:
            with heartbeats(observer.post, POST_S):
                return conduct_study(
                    plan,
                    transport,
                    out,
                    deadline_s=deadline_s,
                    restart=restart,
                    observe=observer.observe,
                )
        except SiteRefusedError as error:
            observer.tally(Tally(refusals=tuple(error.codes.values())))
            raise
