"""The process that runs one command."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn


def run() -> None:
    """Run the command in `sys.argv`, and exit cleanly if its output cannot be written."""
    # Imports make many objects and no garbage. Collecting as they go, and once more on the way
    # out, would take a fifth of a quick command's time.
    gc.set_threshold(100_000)
    from stacktool.cli.main import main

    # Python has None for a stream that was closed when it started.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    if not sys.stdout:
        _fail("stdout is closed, so nothing was done. Redirect it to /dev/null instead.")
    try:
        try:
            main(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. git is silent then too.
        _fail(None)
    except OSError as error:
        # A command reports the errors of its work by itself, so this one came from its output.
        _fail(f"cannot write the output: {error.strerror or error}")
    finally:
        gc.freeze()


def _fail(problem: str | None) -> NoReturn:
    """Print the problem, if there is one, and exit with status 1 without further output."""
    if problem:
        with suppress(OSError):
            sys.stderr.write(f"error: {problem}\n")
            sys.stderr.flush()
    # On its way out, Python would try again to write what is buffered, and complain.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    sys.exit(1)


if __name__ == "__main__":
    run()
