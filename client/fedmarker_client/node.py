"""The node: a request in, and one reply out through the gate."""

import traceback
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.task import SumTask
from fedmarker.federation.wire import MalformedError, Message, decode, encode
from fedmarker.files import write_atomically
from fedmarker.study.site_data import SiteData
from fedmarker_client import gate
from fedmarker_client.admission import Admission
from fedmarker_client.approvals import approved_plan
from fedmarker_client.cohort import prepare_patients
from fedmarker_client.home import SiteHome


class Node:
    def __init__(self, home: Path) -> None:
        self._home = SiteHome(home)
        self._run: tuple[str, str] | None = None
        self._spent: Counter[str] = Counter()

    def handle(self, content: bytes) -> bytes:
        request = None
        try:
            request = decode(content, Request)
            reply = self._answer(request)
        except LocalError as error:
            reply = self._refuse(error.code, str(error))
        except MalformedError as error:
            reply = self._refuse("malformed", str(error))
        except (FedmarkerError, OSError) as error:
            reply = self._refuse("stopped", str(error))
        except Exception:
            reply = self._refuse("internal_error", traceback.format_exc())
        return gate.release(self._home, request, reply)

    def _answer(self, request: Request) -> Reply:
        if self._run != (request.plan_hash, request.run):
            self._open(request)
        self._spent = self._admission.admit(request.tasks, self._spent)
        sums = [task.run(self._data) for task in request.tasks if isinstance(task, SumTask)]
        if not all(np.isfinite(array).all() for arrays in sums for array in arrays):
            raise LocalError("non_finite", "A sum overflowed. Check the table for extreme values.")
        answers = [task.run(self._data) for task in request.tasks if not isinstance(task, SumTask)]
        return Reply(sums=tuple(sums), answers=tuple(answers))

    def _open(self, request: Request) -> None:
        plan = approved_plan(self._home, request.plan_hash)
        settings, table = self._home.settings(), self._home.table().read()
        sets = {model.inputs.radiomics for model in plan.models.values() if model.inputs.radiomics}
        cache = self._home.path / settings.cache
        patients = prepare_patients(settings.name, table, sets, cache=cache)
        for patient, error in patients.excluded.items():
            self._log(error.code, f"Patient {patient} is excluded: {error}")
        self._data = SiteData(plan, patients, keep=self._keep)
        self._admission = Admission(plan, settings.name, table.columns)
        self._run, self._spent = (request.plan_hash, request.run), Counter()

    def _keep(self, name: str, message: Message) -> None:
        write_atomically(self._home.kept / name, encode(message))

    def _refuse(self, code: str, details: str) -> Reply:
        self._log(code, details)
        return Reply(refusal=code)

    def _log(self, code: str, details: str) -> None:
        with self._home.log.open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} [{code}] {details}\n")
