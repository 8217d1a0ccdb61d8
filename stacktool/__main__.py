"""The process that runs one command."""

import gc
import sys


def run() -> None:
    # Imports make many objects and no garbage. Collecting as they go, and once more on the way
    # out, would take a fifth of a quick command's time.
    gc.set_threshold(100_000)
    from stacktool.cli.main import main

    try:
        main(sys.argv[1:])
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
