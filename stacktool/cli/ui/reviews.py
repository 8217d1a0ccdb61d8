"""Reviews and checks, read in the background, so that the view never waits for the server."""

from pathlib import Path
from threading import Thread

from stacktool.commands.status import status
from stacktool.commands.status.result import StackStatus
from stacktool.errors import StacktoolError
from stacktool.progress import Silent
from stacktool.workspace.context import open_context


class Reviews:
    def __init__(self, directory: Path) -> None:
        self.stacks: tuple[StackStatus, ...] = ()
        """That of `HEAD` comes first."""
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
        for every in (False, True):
            try:
                with open_context(directory, Silent(), lock=False) as context:
                    self.stacks += status(context, every=every).stacks
            except StacktoolError as error:
                self.problem = error.message
                if error.exit_status == 1:
                    return
            except OSError as error:
                self.problem = str(error)
                return
