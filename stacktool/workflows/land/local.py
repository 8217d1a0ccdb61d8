"""`land` takes what the forge has. A user who lands `HEAD` expects that to be what they see."""

from collections.abc import Sequence

from stacktool.errors import Refused
from stacktool.stack.changes import Change
from stacktool.stack.links import read_link
from stacktool.workflows.context import Context
from stacktool.workflows.local.pending import check_not_pending
from stacktool.workflows.remote_stack import RemoteStack
from stacktool.workflows.standing import compare


def check_submitted(context: Context, stack: RemoteStack, changes: Sequence[Change]) -> None:
    check_not_pending(context.repo)
    objects, number_of = context.repo.objects, context.number_of(stack.view)
    landing = {change.number: change for change in changes if change.revisions}
    for commit in context.repo.history.commits(stack.trunk_tip, "HEAD"):
        change = landing.get(read_link(commit.text, number_of).number or 0)
        if (
            change
            and commit.parents
            and compare(objects, commit, change.revisions, change.orig).edited
        ):
            raise Refused(
                f"#{change.number} has local edits that were never submitted",
                details=[commit.label],
                hint="Run `stacktool submit` first, or land what was submitted with "
                f"`stacktool land {stack.changes[-1].number}`.",
            )
