"""The SuperLink calls nobody: both sides poll it, and send it heartbeats."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fedmarker.flower.channel import LinkError

SHORTEST_PAUSE_S = 0.005
PAUSE_SHARE = 0.1
HEARTBEAT_S = 3


def polls(*, longest_pause_s: float, waited_s: float = 0.0) -> Iterator[float]:
    """Yield the seconds waited so far, from `waited_s` on: at once, and then ever more rarely.

    A pause is a small share of the wait, so that polling adds little to a round of any length. It
    is never shorter than the last poll took, so that many sites ease off a busy SuperLink.
    """
    start = time.monotonic() - waited_s
    while True:
        before = time.monotonic()
        yield before - start
        now = time.monotonic()
        pause = max(SHORTEST_PAUSE_S, PAUSE_SHARE * (now - start), now - before)
        time.sleep(min(pause, longest_pause_s))


@contextmanager
def heartbeats(beat: Callable[[], object], every_s: float = HEARTBEAT_S) -> Iterator[None]:
    """Call `beat` from a thread while the block runs."""
    stopped = threading.Event()

    def keep_beating() -> None:
        while not stopped.wait(every_s):
            with suppress(LinkError):  # a lasting fault also fails the block's own next call
                beat()

    threading.Thread(target=keep_beating, name="heartbeats", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
