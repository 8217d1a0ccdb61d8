"""Which of a stack's changes the current branch has, for commands that start from the forge."""

from stacktool.stack.changes import Change
from stacktool.stack.commits import Commit
from stacktool.stack.links import read_link
from stacktool.stack.submit.snapshot import MOST_CHANGES
from stacktool.workflows.context import Context
from stacktool.workflows.local.pending import own_head
from stacktool.workflows.remote_stack import RemoteStack
from stacktool.workflows.standing import Standing, compare


def checked_out(context: Context, stack: RemoteStack) -> dict[int, Commit]:
    """The commits of `trunk..HEAD`, by the pull request that each names."""
    repo, number_of = context.repo, context.number_of(stack.view)
    head = own_head(repo)
    shas = repo.history.between([stack.trunk_tip], [head]) if head else []
    return {
        number: commit
        for commit in map(repo.objects.commit, shas[-MOST_CHANGES:])
        if commit.parents and (number := read_link(commit.text, number_of).number)
    }


def standing_of(context: Context, commit: Commit, change: Change) -> Standing:
    """For a change that has revisions."""
    unconfirmed = context.memory.seen.pull(change.number).unconfirmed
    return compare(context.repo.objects, commit, change.revisions, change.orig, unconfirmed)
