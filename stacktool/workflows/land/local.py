"""`land` takes what the forge has. A user who lands `HEAD` expects that to be what they see."""

from collections.abc import Sequence
from itertools import zip_longest

from stacktool.errors import Refused
from stacktool.stack.changes import Change
from stacktool.stack.links import read_link
from stacktool.workflows.context import Context
from stacktool.workflows.local.pending import check_not_pending
from stacktool.workflows.remote_stack import RemoteStack
from stacktool.workflows.standing import compare


def check_submitted(context: Context, stack: RemoteStack, changes: Sequence[Change]) -> None:
    """Refuse to land a change that the user has since edited, dropped or moved."""
    check_not_pending(context.repo)
    number_of = context.number_of(stack.view)
    commits = context.repo.history.commits(stack.trunk_tip, "HEAD")
    linked = ((read_link(commit.text, number_of).number, commit) for commit in commits)
    pending = {change.number for change in stack.known.values() if _is_pending(change)}
    local = {number: commit for number, commit in linked if number in pending}
    for change, number in zip_longest(filter(_is_pending, changes), local):
        if change is None:
            return
        if change.number != number:
            done = "moved in" if change.number in local else "dropped from"
            raise _unsubmitted(stack, f"#{change.number} was {done} your stack since you submitted")
        commit = local[number]
        objects = context.repo.objects
        if commit.parents and compare(objects, commit, change.revisions, change.orig).edited:
            problem = f"#{number} has local edits that were never submitted"
            raise _unsubmitted(stack, problem, commit.label)


def _is_pending(change: Change) -> bool:
    """An ordinary pull request has no local commit to compare with."""
    is_ours = change.slot or change.is_stacked_in_fork
    return bool(is_ours and change.revisions and change.pull.is_open and not change.landed)


def _unsubmitted(stack: RemoteStack, problem: str, *details: str) -> Refused:
    return Refused(
        problem,
        details=details,
        rerun="Run `stacktool submit` first, or land what was submitted with "
        f"`stacktool land {stack.changes[-1].number}`.",
    )
