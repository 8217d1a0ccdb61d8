"""Whether we may push to the head branch of a pull request.

Anyone can open a pull request from any branch. So its head may be trunk, a release branch, or the
head of a second pull request, and a token that bypasses the server's rules would push there all
the same. A head is updated only if it is a topic branch that the person who asked could push to.
"""

from collections.abc import Collection

from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import Slot
from stacktool.values import Value

BY_HAND = (
    "Open the pull request from a copy of that branch, or update the branch with git if you mean "
    "to change it for all who use it."
)
"""The way on for a pull request whose head we leave alone."""


class BranchUse(Value, frozen=True):
    """What a branch is used for, and how the server guards it."""

    is_default: bool = False
    is_protected: bool = False
    """A rule covers it, if only one against deletion."""
    limits_pushes: bool = False
    """A rule may keep a person with write access from pushing to it."""
    pulls_from: tuple[int, ...] = ()
    """The open pull requests whose head it is."""
    pulls_into: tuple[int, ...] = ()
    """The open pull requests whose base it is."""
    has_taken_merges: bool = False
    """A pull request has been merged into it."""


def why_not_pushable(
    pull: PullRequest, use: BranchUse, *, stack: Collection[PullRequest], people: Collection[str]
) -> str | None:
    """The reason to leave the head of `pull` alone, as a clause, or None if there is none.

    `stack` has the pull requests that the command works on. `people` are the bot, and whoever
    gave it the command.
    """
    branch, slot = pull.head, Slot.of(pull.head, "head")
    if use.is_default:
        return f"{branch} is the default branch"
    if slot:
        # Whoever submitted the change has pushed to it, whatever rule covers the branch.
        if use.limits_pushes and not any(map(slot.belongs_to, people)):
            return f"{branch} is protected, and belongs to {slot.user}"
    elif use.limits_pushes or (use.is_protected and not pull.imported_under):
        return f"{branch} is protected"
    if others := [number for number in use.pulls_from if number != pull.number]:
        return f"{branch} is also the head of #{others[0]}"
    # A submit or an import has said that the branch holds one change, and so is no trunk.
    return None if slot or pull.imported_under else _sign_of_a_trunk(pull, use, stack)


def _sign_of_a_trunk(
    pull: PullRequest, use: BranchUse, stack: Collection[PullRequest]
) -> str | None:
    if use.has_taken_merges:
        return f"pull requests are merged into {pull.head}, as into a trunk"
    is_stacked = Slot.of(pull.base) or any(pull.base == other.head for other in stack)
    outside = set(use.pulls_into).difference(other.number for other in stack)
    if outside and not is_stacked:
        return f"{pull.head} is the base of #{min(outside)}, and so may be a trunk"
    return None
