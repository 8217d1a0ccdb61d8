"""Runs stacktool with the arguments after the first, which names a file for what that has cost.

This is run by its path, so that it meters whichever stacktool is on `PYTHONPATH`.
"""

import atexit
import json
import logging
import re
import resource
import sys
from pathlib import Path

report = Path(sys.argv.pop(1))
counts = {"processes": 0, "requests": 0}


def count_process(event, arguments):
    if event == "subprocess.Popen" and Path(arguments[0] or arguments[1][0]).stem == "git":
        counts["processes"] += 1


class CountRequests(logging.Handler):
    """httpx logs one line for each request."""

    def emit(self, record):
        counts["requests"] += 1


@atexit.register
def write_report():
    # `getrusage` would give this process the peak of the one that started it.
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    kilobytes = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    report.write_text(json.dumps(counts | {"megabytes": round(kilobytes / 1024)}))


if __name__ == "__main__":
    sys.addaudithook(count_process)
    logger = logging.getLogger("httpx")
    logger.addHandler(CountRequests())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    from stacktool.__main__ import run

    run()
