"""One run's patients, held in memory between rounds, and the answering of its tasks."""

import hashlib
import json
from functools import partial

from fedmarker.federation.envelope import Request
from fedmarker.federation.task import SumTask
from fedmarker.privacy.masks import Masker
from fedmarker.study.site_data import SiteData
from fedmarker_client import gate
from fedmarker_client.admission import Admission
from fedmarker_client.approvals import Approvals
from fedmarker_client.cohort import prepare_patients
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_client.offers import check_current
from fedmarker_client.runs import RunStore


class OpenRun:
    def __init__(self, home: SiteHome, plan_hash: str, run: str) -> None:
        self.key = (plan_hash, run)
        approvals, settings, table = Approvals(home), home.settings(), home.table().read()
        approval = approvals.approval(plan_hash)
        plan = approval.plan
        settings.policy.check(plan, settings.name, table.columns)
        check_current(approval, table)
        approvals.count_run(plan_hash, run, settings.policy.runs_per_approval)

        cache = home.path / settings.cache
        patients = prepare_patients(
            settings.name, table, plan.parts(settings.name), cache=cache, device=settings.device
        )
        for patient, error in patients.excluded.items():
            home.note(error.code, f"Patient {patient} is excluded: {error}")
        for patient in patients.unrated.keys() - patients.excluded.keys():
            error = patients.unrated[patient]
            home.note(error.code, f"Patient {patient} is left out of an ICC: {error}")
        # A restart must not go on with other patients, as it would if a case ran out of memory.
        usable = json.dumps([approval.cohort, patients.table.ids])
        self.cohort = hashlib.sha256(usable.encode()).hexdigest()
        store = RunStore(home).files(run)
        self._data = SiteData(plan, patients, store, partial(Ledger(home).spend, plan, run))
        self.is_private = self._data.trains and bool(plan.private_models())
        self.admission = Admission(plan, settings.name, table.columns)
        peers = approval.peers
        self._masker = Masker(settings.name, home.secret("mask"), peers) if plan.masked else None

    def answer(self, request: Request, context: bytes) -> bytes:
        sums = [task.run(self._data) for task in request.tasks if isinstance(task, SumTask)]
        answers = [task.run(self._data) for task in request.tasks if not isinstance(task, SumTask)]
        return gate.seal(sums, answers, self._masker, context)
