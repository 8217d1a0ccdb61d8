"""Reviews and checks, read in the background, so that the view never waits for the server."""

from collections.abc import Sequence
from pathlib import Path
from threading import Thread

from stacktool.commands.review.comments import ShownThread, comments
from stacktool.commands.status import status
from stacktool.commands.status.result import StackReport
from stacktool.errors import StacktoolError
from stacktool.progress import Silent
from stacktool.workspace.context import Context, open_context


class Reviews:
    """The status and the threads of the user's stacks, filled in by a background thread."""

    def __init__(self, directory: Path) -> None:
        self.stacks: tuple[StackReport, ...] = ()
        """The stacks that have been read, with that of `HEAD` first."""
        self.threads: dict[int, tuple[ShownThread, ...]] = {}
        """The unresolved threads of each pull request."""
        self.problem = ""
        # A daemon, since a server that does not answer must not keep the user from leaving.
        self._thread = Thread(target=self._read, args=(directory,), daemon=True)
        self._thread.start()

    @property
    def is_reading(self) -> bool:
        return self._thread.is_alive()

    def wait(self) -> None:
        self._thread.join()

    def _read(self, directory: Path) -> None:
        """Read the stack of `HEAD` and then all stacks, and keep any error in `problem`."""
        for every in (False, True):
            try:
                with open_context(directory, Silent(), lock=False) as context:
                    self.stacks += (stacks := status(context, every=every).reports)
                    self._read_threads(context, stacks, is_heads=not every)
            except StacktoolError as error:
                self.problem = error.message
                if error.exit_status == 1:
                    return
            except OSError as error:
                self.problem = str(error)
                return

    def _read_threads(
        self, context: Context, stacks: Sequence[StackReport], is_heads: bool
    ) -> None:
        """Read the unresolved threads of the changes that have any.

        One request serves the whole stack of `HEAD`.
        """
        due = {c.number for s in stacks for c in s.changes if c.is_open and c.unresolved_threads}
        for number in [None] * bool(due and is_heads) + [*due]:
            if number not in self.threads:
                found = comments(context, str(number) if number else None).changes
                self.threads |= {change.number: change.threads for change in found}
