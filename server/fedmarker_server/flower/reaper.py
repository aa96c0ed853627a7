"""Leads a process group, and ends it when its parent says so or dies.

Run as a script, as the leader of a new group: reaper.py PARENT_PID FOLDER_TO_REMOVE
"""

import os
import select
import shutil
import signal
import sys
import time

GRACE_S = 0.2  # lets the resource trackers of worker pools free their shared memory


def main(parent: int, folder: str) -> None:
    for stop in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(stop, signal.SIG_IGN)
    # The pipe alone would not tell of the parent's death: its forks hold the pipe open.
    while os.getppid() == parent and not select.select([sys.stdin], [], [], GRACE_S)[0]:
        pass
    os.killpg(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_S)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
