"""The bot's `rebase` command: a restack on the forge, which the author then fetches."""

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.landing.restack import Restack
from stacktool.policy.verdicts import listing
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack
from stacktool.values import replace
from stacktool.workspace.context import Context


def rebase(context: Context, stack: Stack, branch: str | None = None) -> list[int]:
    """Rebase the stack's pull requests onto trunk or `branch`, push, and return those that moved.

    The changes stacked above move too. On a conflict it refuses, and nothing is pushed.
    """
    _check_movable(stack)
    context.scope.check_heads((change.pull for change in stack.unlanded), stack.pulls)
    onto = stack.trunk_tip
    if branch:
        onto = _trailing_tip(context, stack, branch)
        tips = {onto, *stack.view.branches.values(), *(c.head for c in stack.known.values())}
        stack = replace(stack, graph=context.transport.graph(tips, stack.trunk_tip))
    restack = Restack(context, stack, onto)
    for change in (*stack.unlanded, *stack.rest):
        if not change.landed:
            restack.move(change)
    if restack.conflicts:
        raise Refused(
            f"the stack conflicts with {branch or stack.trunk}",
            details=[f"#{n}: {listing(paths)}" for n, paths in restack.conflicts.items()],
            hint="Nothing was pushed. Run `stacktool sync`, resolve the conflict, and submit.",
        )
    restack.apply()
    return list(restack.heads)


def _branch_tip(context: Context, branch: str) -> str:
    """Fetch the tip of a branch on the forge and return it. Refuses if there is no such branch."""
    tip = context.forge.read(Query(branches=frozenset({branch}))).branches.get(branch)
    if not tip:
        raise Refused(f"there is no branch {code(branch)}", hint="Name one that exists.")
    context.transport.fetch([tip])
    return tip


def _check_movable(stack: Stack) -> None:
    """Refuse a stack that has landed, or has a change that the bot cannot rebase.

    That is a closed, forked, queued or misplaced one.
    """
    if not stack.unlanded:
        raise Refused(f"#{stack.path[-1].number} has landed already")
    for change in stack.unlanded:
        if not change.pull.is_open:
            raise Refused(f"#{change.number} is closed", hint="Reopen it first.")
        if why := change.branches.why_bot_cannot_rebase:
            raise Refused(why, hint="Press Update branch on its page.")
        if change.base_problem or change.pull.queued:
            why = change.base_problem or "It is in the merge queue."
            raise Refused(f"#{change.number} cannot be moved", details=[why])


def _trailing_tip(context: Context, stack: Stack, branch: str) -> str:
    """Return the tip of `branch`. Refuses unless trunk contains it and no change is based later."""
    tip, history = _branch_tip(context, branch), context.repo.history
    if not history.is_ancestor(tip, stack.trunk_tip):
        raise Refused(
            f"{code(branch)} has commits that {stack.trunk} lacks",
            hint=f"Name a branch that trails {stack.trunk}, or leave out `-b`.",
        )
    for change in stack.unlanded:
        present = history.merge_base(change.head, stack.trunk_tip)
        if present and not history.is_ancestor(present, tip):
            raise Refused(
                f"#{change.number} is already based on a commit that is newer than {code(branch)}",
                hint="A pull request cannot move to an older base. "
                f"Wait until {code(branch)} has caught up.",
            )
    return tip
