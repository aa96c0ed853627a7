"""The audit log: a line of JSON for every reply, written before the reply leaves."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


def record(log: Path, **entry: Any) -> None:
    line = json.dumps({"time": datetime.now(UTC).isoformat(timespec="seconds"), **entry})
    with log.open("a") as file:
        file.write(line + "\n")
        file.flush()
        os.fsync(file.fileno())
