"""The only source of time, so that tests and simulations can wait an hour in no time.

Call these through the module (`clock.sleep`), or a replacement will not be seen.
"""

import time


def now() -> float:
    return time.time()


def sleep(seconds: float) -> None:
    time.sleep(seconds)
