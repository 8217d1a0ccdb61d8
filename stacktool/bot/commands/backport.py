"""The bot's `cherry-pick` command, which copies a landed change to another branch.

Its branch's name follows from the change and the target, so a second try finds the first.
"""

from stacktool.bot.commands.rebase import branch_tip
from stacktool.errors import Refused
from stacktool.forge.protocol import NewPull, Query
from stacktool.git.objects import Conflict
from stacktool.policy.verdicts import listing
from stacktool.read.plain_reverts import landed_patch
from stacktool.read.remote import read_remote_stack
from stacktool.stack.commits import short
from stacktool.stack.credits import asked_for_by, credits_in, with_credits
from stacktool.stack.descriptions import MAX_TITLE
from stacktool.stack.markdown import code
from stacktool.stack.pulls import PullRequest
from stacktool.stack.scope import Update
from stacktool.stack.skip_markers import without_skip_markers
from stacktool.workspace.context import Context


def backport(context: Context, number: int, onto: str, asker: str) -> PullRequest:
    """Open a pull request that applies the landed `#number` to the branch `onto`, and return it.

    If such a backport is open already, that one is returned. `asker` is credited in the
    description.
    """
    stack = read_remote_stack(context, number)
    change, objects = stack.known[number], context.repo.objects
    if not change.landed:
        raise Refused(f"#{number} has not landed", hint="Merge it first, and then ask again.")
    tip = branch_tip(context, onto)
    head = f"stacktool/backport/{number}/{onto}"
    view = context.forge.read(Query(branches=frozenset({head}), heads=frozenset({head})))
    if earlier := next((pull for pull in view.pulls.values() if pull.is_open), None):
        return earlier
    tree = objects.replay(*landed_patch(context, change), onto=tip)
    if isinstance(tree, Conflict):
        raise Refused(
            f"#{number} conflicts with {code(onto)} in {listing(tree.paths)}",
            hint=f"Backport its base, or run `git cherry-pick -x {short(change.own_landing)}`.",
        )
    if tree == objects.tree(tip):
        raise Refused(f"{code(onto)} already has #{number}")
    title = " ".join(f"[{onto}] {change.pull.title}".split())[:MAX_TITLE]
    body = f"Backport of #{number} {asked_for_by(asker)}."
    body += f"\n\n(cherry picked from commit {change.own_landing})"
    body = with_credits(body, credits_in(objects.commit(change.own_landing).text)) + "\n"
    message = without_skip_markers(f"{title}\n\n{body}")
    commit = objects.create(tree, [tip], message, author=change.author)
    context.transport.push([Update(head, view.branches.get(head), commit)])
    return context.forge.create_pulls([NewPull(head, onto, title, body)])[0]
