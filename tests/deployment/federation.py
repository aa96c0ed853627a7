"""A coordinator and its sites as real processes on loopback, set up by the documented commands."""

import json
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from fedmarker_client.home import SiteHome
from fedmarker_server.flower.superlink import free_port
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.live import progress_notice, service_notice
from tests.support import COMMAND

HOST = "127.0.0.1"
PATIENCE_S = 180


def until(condition, what="a condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return value


class Process:
    """One fedmarker command. Its log holds both output streams, across restarts."""

    def __init__(self, arguments, log, cwd, env=None):
        direct = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        self.arguments, self.log, self.cwd = list(map(str, arguments)), log, cwd
        self.env = {**direct, **(env or {})}
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                [COMMAND, *self.arguments],
                cwd=self.cwd,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self.log.read_text()

    @property
    def alive(self):
        return self.popen.poll() is None

    def says(self, text):
        until(lambda: text in self.output or not self.alive, f"{text!r} in {self.log}")
        assert text in self.output, self.output

    def finish(self, ok=True):
        code = self.popen.wait(PATIENCE_S)
        assert "Traceback" not in self.output, self.output
        assert (code == 0) == ok, self.output
        return self.output

    def stop(self):
        self.popen.send_signal(signal.SIGTERM)
        return self.finish()

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Federation:
    """Use as a context manager. `Federation(folder).set_up(table)` gives connected sites."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.home = CoordinatorHome(folder / "coordinator")
        self.processes, self.agents, self.metrics_ports = [], {}, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def site(self, name):
        return SiteHome(self.folder / "sites" / name)

    def spawn(self, name, *arguments, env=None):
        """Start a command for the site `name`, or for the coordinator if that is None."""
        side, home = ("site", self.site(name)) if name else ("coordinator", self.home)
        log = self.folder / f"{name or side}-{arguments[0]}-{os.urandom(3).hex()}.log"
        process = Process([side, *arguments, "--dir", home.path], log, self.folder, env)
        self.processes.append(process)
        return process

    def command(self, name, *arguments, ok=True, env=None):
        return self.spawn(name, *arguments, env=env).finish(ok)

    def set_up(self, table):
        """`table` has a `site` column, as `tests.support.cohort` makes it."""
        self.start_service()

        def add(site, rows):
            self.join(site, rows.drop(columns="site"))
            self.start_site(site)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda group: add(*group), table.groupby("site")))
        self.wait_until_online(*self.agents)
        return self

    def start_service(self, *init_options):
        self.command(None, "init", "--host", HOST, "--port", self.port, *init_options)
        self.service = self.spawn(None, "start", "--bind", HOST, *self._metrics(None))
        self.service.says("Listening")
        return self

    def invite(self, site):
        invitation = self.folder / f"{site}.invitation"
        self.command(None, "invite", site, "--out", invitation)
        return invitation

    def write_table(self, site, rows):
        self.site(site).path.mkdir(parents=True, exist_ok=True)
        rows.to_csv(table := self.site(site).path / "patients.csv", index=False)
        return table

    def join(self, site, rows, *options):
        table = self.write_table(site, rows)
        self.command(site, "join", self.invite(site), "--table", table, *options)

    def start_site(self, site, env=None):
        self.agents[site] = self.spawn(site, "start", *self._metrics(site), env=env)
        return self.agents[site]

    def online(self):
        service = service_notice(self.home).read()
        return {site for site, there in service.sites.items() if there.online} if service else set()

    def wait_until_online(self, *sites):
        until(lambda: self.online() >= set(sites), f"{sites} to connect")

    def progress(self):
        return progress_notice(self.home).read()

    def start_run(self, plan, out="out", *options):
        study = self.folder / f"{out}.yaml"
        study.write_text(yaml.safe_dump(plan, sort_keys=False))
        return self.spawn(None, "run", study, "--out", self.folder / out, *options)

    def approve(self, run, *sites):
        """Approve the plan that `run` offers, by the hash that it prints."""
        run.says("awaits")
        plan_hash = re.search(r"Plan (\w+) awaits", run.output)[1]
        for process in [self.spawn(site, "approve", plan_hash, "--yes") for site in sites]:
            process.finish()

    def run(self, plan, out="out"):
        """Run a study that the sites have yet to approve, and return its results."""
        run = self.start_run(plan, out)
        self.approve(run, *plan["sites"]["train"], *plan["sites"].get("validate", []))
        run.finish()
        return self.results(out)

    def results(self, out="out"):
        return json.loads((self.folder / out / "results.json").read_text())

    def superlink(self):
        """The SuperLink's process, once there is one."""

        def find():
            for child in psutil.Process(self.service.popen.pid).children():
                with suppress(psutil.Error):
                    if "--isolation" in child.cmdline():
                        return child

        return until(find, "a SuperLink")

    def metrics(self, name=None):
        """Samples by name, or by (name, label value)."""
        page = httpx.get(f"http://{HOST}:{self.metrics_ports[name]}/metrics", trust_env=False)
        return {
            (sample.name, *sample.labels.values()) if sample.labels else sample.name: sample.value
            for family in text_string_to_metric_families(page.text)
            for sample in family.samples
        }

    def _metrics(self, name):
        self.metrics_ports[name] = free_port()
        return "--metrics", f"{HOST}:{self.metrics_ports[name]}"
