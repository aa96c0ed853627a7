"""The round as a FLARE job, on its lowest-level API: no model store, filters or metrics."""

import json
from functools import partial
from pathlib import Path

from nvflare.apis.controller_spec import Task
from nvflare.apis.executor import Executor
from nvflare.apis.impl.controller import Controller
from nvflare.apis.shareable import Shareable

from rounds.flare import POLL_S
from rounds.work import median_seconds, round_seconds, update


class Site(Executor):
    def execute(self, task_name, shareable, fl_ctx, abort_signal):
        number = int(fl_ctx.get_identity_name().removeprefix("site-")) - 1
        return Shareable({"update": update(shareable["weights"], number)})


class Timer(Controller):
    def __init__(self, sites, cases, out):
        super().__init__()
        self.sites, self.cases, self.out = sites, cases, out

    def control_flow(self, abort_signal, fl_ctx):
        # In FLARE 2.9.0, the controller's own `task_check_period` never reaches this.
        self.communicator._task_check_period = POLL_S
        one_round = partial(self.one_round, abort_signal, fl_ctx)
        round_seconds(one_round, 0, self.sites)
        seconds = [median_seconds(one_round, size, self.sites, n) for size, n in self.cases]
        Path(self.out).write_text(json.dumps(seconds))

    def one_round(self, abort_signal, fl_ctx, weights):
        task = Task("update", Shareable({"weights": weights}))
        self.broadcast_and_wait(task, fl_ctx, min_responses=self.sites, abort_signal=abort_signal)
        return sum(sent.result["update"] for sent in task.client_tasks)

    def start_controller(self, fl_ctx):
        pass

    def stop_controller(self, fl_ctx):
        pass
