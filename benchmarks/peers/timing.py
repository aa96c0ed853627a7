"""How every engine in the extraction benchmark is timed, whichever environment it runs in."""

import json
import sys
import time


def timed(work):
    """The best CPU time of up to five runs, or as many as begin within 2 s; and the result."""
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def serve(extract):
    """Answer the jobs on standard input with a last line of JSON: each one's time and features."""
    jobs = json.load(sys.stdin)
    extract(**jobs[0])
    print(json.dumps([timed(lambda job=job: extract(**job)) for job in jobs]))
