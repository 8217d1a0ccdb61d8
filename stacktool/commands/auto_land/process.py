"""The background process of `land --auto`, which runs `land --wait` until that has an outcome.

Each round opens the clone and finds the token anew, and reads all else from the forge. So a round
that a sleeping laptop or a lost network has cut short is simply followed by another.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path

from stacktool import clock
from stacktool.commands.land import land
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.tokens import NoToken
from stacktool.git.environment import set_aside_repository_variables
from stacktool.landing.result import LandResult
from stacktool.landing.unsubmitted import check_no_edits
from stacktool.policy.backoff import Backoff
from stacktool.policy.facts import GateOptions
from stacktool.policy.landing_plan import AwaitsPeople, LandOptions
from stacktool.progress import Silent
from stacktool.stack.model import Stack, Submitted
from stacktool.values import replace
from stacktool.workspace.auto_landings import AutoFile, AutoLanding
from stacktool.workspace.context import open_context
from stacktool.workspace.lookout import POINTS_A_SECOND

_START_SECONDS = 5
_PAUSES = Backoff(None, longest=60, length=1)
_MAX_FAILURES = 5
"""How many rounds in a row may fail although the forge can be read, as when signing fails."""


def run(file: AutoFile) -> None:
    """Carry out the landing that `file` records, and write there how it has ended."""
    with file.locked(_START_SECONDS):
        if not (record := file.read()) or record.state != "waiting":
            return
        reporter = _Reporter(file, record)
        try:
            _land_in_rounds(file, record, reporter)
        except StacktoolError as error:
            reporter.save(replace(record, state="stopped", news=_news_of(error)))
        except Exception as error:
            # Nobody would see a traceback.
            reporter.save(replace(record, state="stopped", news=(f"It failed: {error!r}.",)))
            raise
        else:
            reporter.save(replace(record, state="landed", news=()))


def _land_in_rounds(file: AutoFile, record: AutoLanding, reporter: "_Reporter") -> None:
    """Land until all the changes have landed. Raise the error that more waiting would not clear."""
    pauses, failures = _PAUSES, 0
    while not (why := _why_unwanted(file, record)):
        try:
            if all(change.commit for change in _land_once(file, record, reporter).changes):
                return
            continue
        except (NotYet, AwaitsPeople) as error:
            failures, news = 0, " ".join(error.details[:2]) or error.sentence
        except StacktoolError as error:
            # An error has a result once the stack has been read. A locked keychain hides the token.
            failures = failures + 1 if error.result else 0
            may_pass = error.exit_status == 1 or isinstance(error, NoToken)
            if (not may_pass or failures >= _MAX_FAILURES) and not _why_unwanted(file, record):
                raise
            news = f"Trying again: {error.message}."
        if not _why_unwanted(file, record):
            # Where the pauses no longer grow, the rounds go on for hours.
            rest = reporter.rest_until - clock.now() if pauses.length == pauses.longest else 0
            reporter.wait(max(pauses.length, rest), news)
            pauses = pauses.after_pause(clock.now())
    raise Refused(why)


def _why_unwanted(file: AutoFile, record: AutoLanding) -> str | None:
    """Return why nothing more may land, or None if the landing is still wanted."""
    if file.is_withdrawn:
        return "it was cancelled"
    is_late = record.deadline is not None and clock.now() >= record.deadline
    return "the time that `--timeout` gave it is up" if is_late else None


def _land_once(file: AutoFile, record: AutoLanding, reporter: "_Reporter") -> LandResult:
    """Run one `land --wait`, with the recorded pins and flags."""
    options = LandOptions(
        method=record.method,
        via="self",
        trunk=record.trunk,
        wait=True,
        passing=record.passing,
        only=record.only,
        gate=GateOptions(
            ignore_checks=record.ignore_checks,
            admin=record.admin,
            ignore_freeze=record.ignore_freeze,
        ),
        pins=record.pins,
    )
    with open_context(file.path.parent.parent, reporter, lock=False) as context:
        # Hours later a hook can be anyone's, brought by whichever branch is checked out by then.
        context.repo.hooks.turn_off()
        if context.memory.repository != record.repository:
            raise Refused(f"the remote {context.transport.name} is no longer {record.repository}")

        def check_wanted(stack: Stack, changes: Sequence[Submitted]) -> None:
            if why := _why_unwanted(file, record):
                raise Refused(why)
            # The user may have amended or reordered these changes since they walked away.
            if not record.as_submitted:
                check_no_edits(context, stack, changes, " --only" * record.only + " --auto")

        began = clock.now()
        try:
            return land(context, file.number, replace(options, check_wanted=check_wanted))
        finally:
            reporter.rest_until = began + context.forge.points / POINTS_A_SECOND


def _news_of(error: StacktoolError) -> tuple[str, ...]:
    """Return an error as sentences, without a hint that only says to run the command again."""
    hint = "" if error.is_for_terminal else error.hint
    return tuple(filter(None, [error.sentence, *error.details, hint]))


class _Reporter(Silent):
    """Progress that goes into the record, where `status` finds it."""

    def __init__(self, file: AutoFile, record: AutoLanding) -> None:
        self._file, self._record = file, record
        self._has_woken = False
        self.rest_until = 0.0
        """When the rate limit has made up for the points that the last round spent."""

    def save(self, record: AutoLanding) -> None:
        """Write the record if it has changed, unless someone has deleted it."""
        # Windows cannot replace a file while `status` reads it.
        with suppress(OSError):
            if record != self._record and self._file.path.exists():
                self._file.write(record)
                self._record = record

    def wait(self, seconds: float, reason: str) -> None:
        """Record the reason and sleep, and wake early for a request to stop.

        Only one wait is cut short. The later ones belong to the clean-up, which needs them.
        """
        if seconds >= 1:
            self.save(replace(self._record, news=(reason,)))
        for _ in range(parts := ceil(seconds)):
            if self._file.is_withdrawn and not self._has_woken:
                self._has_woken = True
                return
            clock.sleep(seconds / parts)


if __name__ == "__main__":
    set_aside_repository_variables()
    # If another process has the lock, that one does the work.
    with suppress(NotYet):
        run(AutoFile(Path(sys.argv[1])))
