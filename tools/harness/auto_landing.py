"""The background process of `land --auto`, run inside the test's own and on the sandbox's clock."""

import contextlib
import os
from pathlib import Path
from unittest import mock

from stacktool import clock, detached
from stacktool.commands.auto_land import process
from stacktool.workspace.auto_landings import AutoFile
from tools.harness.developer import Run
from tools.harness.promises import keeping_promises


class Reboot(BaseException):
    """Ends the process with no chance to say how it has ended."""


@contextlib.contextmanager
def holding_back_processes():
    """`land --auto` starts nothing in this block. It yields the records that it has written."""
    files = []

    def start(command, folder, env, is_up):
        files.append(AutoFile(Path(command[-1])))
        return True

    with mock.patch.object(detached, "start", start):
        yield files


def land_auto(developer, *args, **options):
    """Runs `land --auto`, and returns the record of its process, which `work` then runs."""
    with holding_back_processes() as files:
        developer.run("land", *args, "--auto", **options)
    return files[-1]


def work(developer, file, *events):
    """Runs the process, checks the promises, and returns its record.

    Each time that it has looked at the forge and settles down to wait, the next of `events`
    happens. When they have run out, the machine reboots.
    """
    sandbox, events, seen = developer.sandbox, list(events), None

    def sleep(seconds):
        nonlocal seen
        sandbox.clock.advance(seconds)
        if seconds > 0.75 and seen != [*sandbox.traffic][-1:]:
            if not events:
                raise Reboot
            events.pop(0)()
            seen = [*sandbox.traffic][-1:]

    with (
        keeping_promises(developer, ["land", str(file.number)]) as finished,
        mock.patch.dict(os.environ, developer.env),
        mock.patch.object(clock, "sleep", sleep),
    ):
        sandbox.traffic.clear()
        try:
            process.run(file)
        except Reboot:
            finished(Run(-9, "", ""))
        else:
            finished(Run(3, "", ""))
    return file.read()
