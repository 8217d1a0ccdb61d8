"""Waiting for the forge: until it has caught up with a push, or to show what changes there."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

from stacktool import clock
from stacktool.errors import NotYet, StacktoolError, UsageError
from stacktool.forge.protocol import Query
from stacktool.policy.backoff import CATCH_UP_SECONDS, Backoff
from stacktool.stack.pulls import View
from stacktool.workspace.context import Context
from stacktool.workspace.lookout import Lookout

WATCH_SECONDS = 10
_WATCHING = "Watching until Ctrl-C"

T = TypeVar("T")


def pauses(seconds: float | None, *, longest: float = 5) -> Iterator[float]:
    """Yield how long to sleep between polls: briefly at first, and not beyond `seconds` in all."""
    backoff = Backoff(seconds, longest)
    while pause := backoff.pause(clock.now()):
        backoff = backoff.after_pause(clock.now())
        yield pause


def poll(context: Context, query: Query, is_done: Callable[[View], bool], reason: str) -> View:
    """Repeat a query until `is_done`, or until the forge has had its time. Return the last view."""
    view = context.forge.read(query)
    for pause in pauses(CATCH_UP_SECONDS):
        if is_done(view):
            break
        context.progress.wait(pause, reason)
        view = context.forge.read(query)
    return view


def await_heads(context: Context, heads: Mapping[int, str]) -> None:
    """Return once each pull request shows its new head, or whatever was pushed on top of it.

    Raises `NotYet` if that takes too long. One that has ended is not waited for.
    """

    def lagging(view: View) -> list[int]:
        return [
            pull.number
            for pull in view.pulls.values()
            if pull.is_open
            and pull.head_sha not in (heads[pull.number], view.branches.get(pull.head))
        ]

    if not heads:
        return
    query = Query(pulls=frozenset(heads), focus=frozenset())
    view = poll(
        context,
        query,
        lambda view: not lagging(view),
        "Waiting for the pull requests to show the push",
    )
    if late := lagging(view):
        raise NotYet(
            f"#{late[0]} does not show the push yet",
            rerun="The push went through. Run the same command again to finish.",
        )


def watching(
    context: Context,
    shown: T,
    read: Callable[[], T],
    goes_on: Callable[[T], bool],
    glance: Callable[[T], object],
) -> Iterator[T]:
    """Yield `shown`, and then each new result of `read`, for as long as `goes_on` says.

    Where a read is dear, it waits for `glance` at the last result to give something new. A read
    that fails is tried again, unless it raised `UsageError`.
    """
    lookout, reason = Lookout(context.forge, WATCH_SECONDS), _WATCHING
    if goes_on(shown):
        lookout.begin_after_reading(partial(glance, shown))
    yield shown
    while goes_on(shown):
        context.progress.wait(WATCH_SECONDS, reason)
        try:
            latest = read() if lookout.is_due(partial(glance, shown)) else shown
        except UsageError:
            raise
        except StacktoolError as error:
            # A laptop that sleeps or changes networks should not end the watch.
            reason = f"Trying again: {error.message}"
            lookout.note_failure()
            continue
        reason = _WATCHING
        if latest != shown:
            shown = latest
            yield shown
