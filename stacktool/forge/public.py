"""What an address answers to someone without credentials."""

from contextlib import closing

from stacktool.errors import StacktoolError
from stacktool.forge.http import Transport
from stacktool.forge.pacing import Setback
from stacktool.progress import Progress


def anonymous_status(url: str, progress: Progress) -> int | None:
    """None if there is no answer."""
    with closing(Transport(url, None, progress)) as transport:
        try:
            return transport.visit(url).status
        except (Setback, StacktoolError):
            return None
