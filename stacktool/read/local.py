"""The local stack beside the forge: each commit of `trunk..HEAD` with its change, if it has one.

Only the forge knows the stack's trunk, and only trunk tells which commits are the stack. The
clone's own guess breaks that circle, so that one request is enough whenever the guess was right.
"""

from stacktool.errors import Refused, UsageError
from stacktool.read.drift import compare
from stacktool.read.remote import RemoteStack, read_linked_stack
from stacktool.stack.commits import Commit
from stacktool.stack.links import Link, NumberOf, read_link
from stacktool.stack.model import Drift, Submitted
from stacktool.stack.submit.snapshot import MAX_CHANGES
from stacktool.values import Value
from stacktool.workspace.context import Context
from stacktool.workspace.pending import stack_top


class LocalChange(Value, frozen=True):
    commit: Commit
    link: Link
    change: Submitted | None
    """None for a new commit, and for one that names a pull request that does not exist."""
    drift: Drift | None
    """None without a change, and once the change's head is itself on trunk."""


class LocalStack(Value, frozen=True):
    remote: RemoteStack
    """It ends at the topmost open change. `known` has the change of every commit."""
    head: str
    commits: tuple[LocalChange, ...]
    """Bottom first. Empty when trunk has `HEAD`."""

    @property
    def base(self) -> str:
        """The commit that the stack stands on."""
        bottom = self.commits[0].commit if self.commits else None
        return bottom.parents[0] if bottom and bottom.parents else self.head


def read_local_stack(
    context: Context, *, trunk: str | None = None, verdicts: bool = False
) -> LocalStack:
    """`trunk` counts only where the pull requests do not say."""
    head = stack_top(context.repo)
    if not head:
        raise UsageError("this branch has no commits yet", hint="Commit your work first.")
    guess = _guess_trunk_tip(context, trunk)
    shas = context.repo.history.between([guess], [head]) if guess else [head]
    asked = _numbers(_linked(context, shas, context.forge.pull_number))
    while True:
        remote = read_linked_stack(context, asked, trunk=trunk, verdicts=verdicts)
        if context.repo.is_shallow:
            context.transport.graph([head], remote.trunk_tip)
        shas = context.repo.history.between([remote.trunk_tip], [head])
        linked = _linked(context, shas, context.number_of(remote.view))
        if set(asked).issuperset(_numbers(linked)):
            break
        asked = list(dict.fromkeys([*_numbers(linked), *asked]))
    if len(shas) > MAX_CHANGES:
        raise Refused(
            f"the stack has {len(shas)} commits on top of {context.transport.name}/{remote.trunk}, "
            f"and the limit is {MAX_CHANGES}",
            hint="If that is the wrong trunk, run `git config stacktool.trunk BRANCH`.",
        )
    return LocalStack(remote, head, tuple(_beside(context, remote, *pair) for pair in linked))


def _guess_trunk_tip(context: Context, trunk: str | None) -> str | None:
    name = trunk or context.settings.trunk or context.memory.seen.default_branch or "HEAD"
    return context.repo.resolve(context.transport.tracking_ref(name))


def _linked(context: Context, shas: list[str], number_of: NumberOf) -> list[tuple[Commit, Link]]:
    commits = map(context.repo.objects.commit, shas[-MAX_CHANGES:])
    return [(commit, read_link(commit.text, number_of)) for commit in commits]


def _numbers(linked: list[tuple[Commit, Link]]) -> list[int]:
    """Top first."""
    return [number for _, link in reversed(linked) for number in link.numbers]


def _beside(context: Context, remote: RemoteStack, commit: Commit, link: Link) -> LocalChange:
    change = remote.known.get(link.number or 0)
    if not (change and change.revisions and commit.parents):
        return LocalChange(commit, link, change, None)
    return LocalChange(commit, link, change, drift_of(context, commit, change))


def checked_out(context: Context, stack: RemoteStack) -> dict[int, Commit]:
    """The commits of `trunk..HEAD`, by the pull request that each names."""
    repo, number_of = context.repo, context.number_of(stack.view)
    head = stack_top(repo)
    shas = repo.history.between([stack.trunk_tip], [head]) if head else []
    return {
        number: commit
        for commit in map(repo.objects.commit, shas[-MAX_CHANGES:])
        if commit.parents and (number := read_link(commit.text, number_of).number)
    }


def drift_of(context: Context, commit: Commit, change: Submitted) -> Drift:
    """For a change that has revisions."""
    unconfirmed = context.memory.seen.pull(change.number).unconfirmed
    return compare(context.repo.objects, commit, change.revisions, change.orig, unconfirmed)
