"""Only what was there at the command may land. A restack keeps a patch, and any other push ends it.

A tick can come minutes after a comment, so "what was there" is asked of the server's record of
pushes. Commit dates would not do: their author chooses them.
"""

from collections.abc import Iterator

from stacktool.bot.session import Session
from stacktool.bot.state import Request
from stacktool.errors import Refused
from stacktool.git.runner import GitFailed
from stacktool.policy.reviews import opinions
from stacktool.stack.changes import Change
from stacktool.stack.commits import short
from stacktool.stack.records import Record
from stacktool.workflows.context import Context
from stacktool.workflows.remote_stack import RemoteStack


def pins_of(stack: RemoteStack) -> dict[int, tuple[str, str]]:
    return {change.number: change.patch for change in stack.unlanded}


def check_pins(context: Context, request: Request, stack: RemoteStack) -> None:
    """Hold the stack to the state's pins. It costs no request, and trusts the state."""
    if request.trunk not in ("", stack.trunk):
        raise Refused(
            f"it was asked for on `{request.trunk}`, and now targets `{stack.trunk}`",
            hint="If that is right, give the command again.",
        )
    for change in stack.unlanded:
        pin = request.pins.get(change.number)
        if pin == change.patch:
            continue
        if not (
            pin
            and has_commits(context, *pin)
            and context.repo.objects.same_patch(pin, change.patch)
        ):
            raise _changed(change)
        request.pins[change.number] = change.patch


def check_record(session: Session, stack: RemoteStack, moment: float) -> None:
    """Hold the stack to what the server says that its heads were at `moment`."""
    context = session.context
    for change in (change for change in stack.unlanded if change.pull.is_open):
        then = session.forge.head_at(change.pull, moment)
        if then is not None:
            if not (then and _has_patch_of(context, change, then)):
                raise _changed(change)
        elif not any(
            review.commit and _has_patch_of(context, change, review.commit)
            for review in opinions(change.pull, "approved")
        ):
            raise Refused(
                f"the bot cannot see when #{change.number} was pushed to",
                hint="Approve its present head, which vouches for it, and give the command again.",
            )


def _has_patch_of(context: Context, change: Change, revision: str) -> bool:
    return revision == change.head or (
        has_commits(context, revision)
        and any(
            context.repo.objects.same_patch((base, revision), change.patch)
            for base in _bases(context, change, revision)
        )
    )


def _bases(context: Context, change: Change, revision: str) -> Iterator[str]:
    """What an earlier revision stood on. In a fork, a record is only anybody's claim."""
    if not change.pull.fork:
        yield from (one.base for one in change.revisions if one.sha == revision and one.base)
        # A head that was flattened for a merge queue has lost its revisions.
        record = Record.parse(context.repo.objects.commit(revision).message)
        if record and has_commits(context, record.base):
            yield record.base
    if base := context.repo.history.merge_base(revision, change.base):
        yield base


def has_commits(context: Context, *commits: str) -> bool:
    """Whether the cache has them, or can get them."""
    try:
        context.transport.fetch(commits)
    except GitFailed as failure:
        if "not our ref" not in failure.outcome.stderr:
            raise
    return not context.repo.objects.missing(commits)


def _changed(change: Change) -> Refused:
    return Refused(
        f"#{change.number} changed after the command, and is now at {short(change.head)}",
        hint="Look at what changed, and give the command again.",
    )
