"""How the lower layers tell the user what they are doing, without printing."""

from typing import Protocol

from stacktool import clock


class Progress(Protocol):
    def step(self, text: str) -> None:
        """Say what is happening now. The next step replaces it."""

    def notice(self, text: str) -> None:
        """Say something that the user should still see when the command has ended."""

    def output(self, text: str) -> None:
        """Pass on what another program printed, such as a hook."""

    def trace(self, text: str) -> None:
        """Record a request or a git command, for `--verbose`."""

    def wait(self, seconds: float, reason: str) -> None:
        """Sleep, and show why and for how long."""


class Silent:
    """Progress for callers that have nobody to tell."""

    def step(self, text: str) -> None: ...

    def notice(self, text: str) -> None: ...

    def output(self, text: str) -> None: ...

    def trace(self, text: str) -> None: ...

    def wait(self, seconds: float, reason: str) -> None:
        clock.sleep(seconds)
