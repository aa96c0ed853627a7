"""A site that does what its request says, and a caller that the tests can signal."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from fedmarker.errors import FedmarkerError

ROOT = Path(__file__).parents[2]
NODE = "tests.flower.sites:Puppet"
SECRET = "Jane Roe"
STUBBORN = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(); signal.pause()"


class Puppet:
    def __init__(self, home):
        if home.name == "broken":
            raise FedmarkerError("Its table is missing.")
        self.name = home.name.encode()

    def handle(self, request):
        if request == b"die":
            os.kill(os.getpid(), signal.SIGKILL)
        if request == b"raise":
            raise RuntimeError(SECRET)
        if request == b"environment":
            return json.dumps(dict(os.environ)).encode()
        if request == b"spawn":
            worker = [sys.executable, "-u", "-c", STUBBORN]
            subprocess.Popen(worker, stdout=subprocess.PIPE).stdout.readline()
        if request.startswith(b"sleep "):
            time.sleep(float(request.split()[1]))
        if request.startswith(b"send "):
            return bytes(int(request.split()[1]))
        return request and self.name + request


if __name__ == "__main__":
    from fedmarker_simulation.engines.flower import flower_engine

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    with flower_engine({"north": Path("north")}, node=NODE) as transport:
        transport.exchange({"north": b"spawn"})
        print("running", flush=True)
        transport.exchange({"north": b"sleep 600"})
