"""Overlapping one slow call with whatever the command does next."""

import threading
from collections.abc import Callable
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """A call that starts at once in a thread of its own.

    The thread is a daemon, since an executor's would hold up Ctrl-C.
    """

    def __init__(self, call: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[call], daemon=True)
        self._thread.start()

    @property
    def is_done(self) -> bool:
        return not self._thread.is_alive()

    def wait(self, seconds: float) -> bool:
        """Wait for the call to end, for at most that long. Return whether it has ended."""
        self._thread.join(seconds)
        return self.is_done

    def finish(self) -> T:
        """Wait for the call to end, and return its result or raise its error."""
        self._thread.join()
        if self._error:
            raise self._error
        return self._result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None or issubclass(kind, Exception):
            self.finish()

    def _run(self, call: Callable[[], T]) -> None:
        try:
            self._result = call()
        except BaseException as error:
            self._error = error
