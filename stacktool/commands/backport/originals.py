"""Reads the changes that are to be backported, and tells whether a branch has one already."""

from collections.abc import Iterable, Sequence

from stacktool.errors import Refused
from stacktool.read.plain_reverts import landed_patch
from stacktool.read.remote import read_remote_stack
from stacktool.read.reverted import is_reverted
from stacktool.stack.commits import Commit
from stacktool.stack.links import read_link
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import PullRequest, merged_in_vain
from stacktool.stack.table import read_rows, rows_below
from stacktool.values import Value
from stacktool.workspace.context import Context


class NotLanded(Refused):
    """The pull request is still open, so there is nothing to backport yet."""


class Original(Value, frozen=True):
    """A change that has landed. A backport copies what reached trunk, and never the head."""

    change: Submitted
    stack: Stack
    patch: tuple[str, str]
    """Trunk's commits just before and after the change."""

    @property
    def pull(self) -> PullRequest:
        return self.change.pull

    @property
    def number(self) -> int:
        return self.change.number

    @property
    def stood_on(self) -> list[int]:
        """The pull requests that were below this one in its stack, bottom first."""
        return [row.number for row in rows_below(read_rows(self.pull.body), self.number)]


def read_originals(context: Context, numbers: Sequence[int]) -> list[Original]:
    """Read these changes, and return them in the order in which they landed.

    Raises `NotLanded` for one that is still open, and `Refused` for one that never landed. One that
    has been reverted since gets a notice.
    """
    found: list[Original] = []
    for number in dict.fromkeys(numbers):
        read = (one.stack for one in found if _has_landed(one.stack, number))
        stack = next(read, None) or read_remote_stack(context, number)
        change = _landed_change(stack, number)
        found.append(Original(change, stack, landed_patch(context, change)))
        if is_reverted(context.repo, found[-1].patch, stack.trunk_tip):
            context.progress.notice(f"#{number} has been reverted on {stack.trunk} since.")
    if len(found) == 1:
        return found
    history, shas = context.repo.history, [one.patch[1] for one in found]
    root = history.merge_base(*shas)
    order = [root, *history.between([root] if root else [], shas)]
    return sorted(found, key=lambda one: order.index(one.patch[1]))


def _has_landed(stack: Stack, number: int) -> bool:
    return number in stack.known and bool(stack.known[number].landed)


def _landed_change(stack: Stack, number: int) -> Submitted:
    """Return the change `number` of `stack`, or refuse if its trunk does not have it."""
    change = stack.known[number]
    if change.landed:
        return change
    if change.pull.is_open:
        raise NotLanded(
            f"#{number} has not landed",
            hint=f"Run `stacktool land {number}` first. A merge bot takes the comment "
            "`cherry-pick --onto BRANCH` now, and acts on it then.",
        )
    is_merged = change.pull.state == "merged"
    fate = merged_in_vain(change.pull, stack.trunk) if is_merged else "was closed without landing"
    raise Refused(f"#{number} {fate}", hint="Name the pull request that did land.")


def brought_by(context: Context, original: Original, tip: str, landed: Iterable[str]) -> str | None:
    """Return the commit that brought a change to the branch at `tip`, unless that was reverted.

    It is the change's own commit, or a copy that names it. `landed` are further commits that are
    known to be copies. Later edits to the same lines do not take a change out again. None too if
    the branch never had it.
    """
    repo, (_, own) = context.repo, original.patch
    if not repo.history.outside(tip, [own]):
        return None if is_reverted(repo, original.patch, tip) else own
    patterns = f"cherry picked from commit {own}", f"^Pull.Request.*/{original.number}$"
    number_of = context.number_of(original.stack.view)

    def is_copy(commit: Commit) -> bool:
        """Return whether a commit names the change, and not a namesake in another repository."""
        return own in commit.text or original.number in read_link(commit.text, number_of).numbers

    named = filter(is_copy, repo.history.search(tip, patterns, own))
    for copy in (*named, *map(repo.objects.commit, landed)):
        if copy.parents and not is_reverted(repo, (copy.parents[0], copy.sha), tip):
            return copy.sha
    return None
