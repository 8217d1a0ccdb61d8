"""`diff` and `log`: how a change's patch has changed, without the noise of rebases.

The older patch is replayed onto the newer one's base, and the two results are compared. Whatever
trunk or the changes below brought is then on both sides, and cancels out.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import PastReview
from stacktool.git.diffs import Comparison, FileChange, file_changes, interdiff, patch_text
from stacktool.policy.verdicts import counted
from stacktool.read.pairing import with_commits
from stacktool.read.remote import read_remote_stack
from stacktool.review.comment_positions import patch_at
from stacktool.review.shown_revisions import note_shown
from stacktool.stack.commits import Commit, readable
from stacktool.stack.model import Drift, Submitted
from stacktool.stack.revisions import note_of
from stacktool.values import Value
from stacktool.workspace.context import Context
from stacktool.workspace.pending import stack_top

LOCAL = "local"


class Side(Value, frozen=True):
    revision: int | Literal["local"] | None
    """From 1. 0 is before the first, and None one that a force-push has since replaced."""
    base: str
    commit: str


class DiffResult(Value, frozen=True):
    number: int
    url: str
    title: str
    old: Side
    new: Side
    files: tuple[FileChange, ...]
    with_rebase: tuple[str, ...]
    """The files in which the old patch does not fit the new base, and which show that too."""
    patch: str


class LoggedRevision(Value, frozen=True):
    revision: int | Literal["local"]
    kind: Literal["first", "edit", "rebase"]
    commit: str
    base: str
    note: str
    author: str
    date: str
    files: tuple[FileChange, ...]
    """What it changed in the patch."""
    reviews: tuple[PastReview, ...]


class LogResult(Value, frozen=True):
    number: int
    url: str
    title: str
    revisions: tuple[LoggedRevision, ...]
    """Oldest first."""


class _Versions(Value, frozen=True):
    """The versions of one change: its submitted revisions, and its local commit if any."""

    context: Context
    viewer: str
    change: Submitted
    local: Commit | None
    drift: Drift | None

    @property
    def submitted(self) -> list[Side]:
        """The revisions after an empty patch, so that a revision's number is its index."""
        patches = [revision.patch for revision in self.change.revisions]
        patches.insert(0, (patches[0][0], patches[0][0]))
        return [Side(number, *patch) for number, patch in enumerate(patches)]

    def named(self, name: str) -> Side:
        """Return the version that the user means by a revision's number or by `local`."""
        number, sides = self.change.number, self.submitted
        if name == LOCAL and self.local:
            return Side("local", self.local.parents[0], self.local.sha)
        if name == LOCAL:
            raise UsageError(
                f"the current branch has no commit for #{number}",
                hint=f"Run `stacktool checkout {number}`, or name a revision by its number.",
            )
        if name in map(str, range(len(sides))):
            return sides[int(name)]
        raise UsageError(
            f"#{number} has no revision {name}: it has {counted(len(sides) - 1, 'revision')}",
            hint=f"Run `stacktool log {number}` to see them. `{LOCAL}` is your own commit.",
        )

    def source(self) -> Side | None:
        """Return the revision that the local commit grew from, if that is known."""
        source = self.drift and self.drift.source
        return self.submitted[self.change.revisions.index(source) + 1] if source else None

    def last_reviewed(self) -> Side:
        """Return the revision that the user reviewed last, or refuse if there is none."""
        context, change = self.context, self.change
        reviews = context.forge.reviews(change.number)
        own = [review for review in reviews if review.author.casefold() == self.viewer.casefold()]
        whole = f"Run `stacktool diff {change.number} --from 0` to see the whole patch."
        if not own:
            raise Refused(f"{self.viewer} has not reviewed #{change.number}", hint=whole)
        sha = own[-1].commit
        found = next((side for side in self.submitted[1:] if side.commit == sha), None)
        if found := found or (self._replaced(sha) if sha else None):
            return found
        raise Refused(f"the revision of #{change.number} that you reviewed is gone", hint=whole)

    def _replaced(self, sha: str) -> Side | None:
        """Fetch a revision that a force-push has replaced. Return None if it is gone."""
        patch = patch_at(self.context, self.change, sha)
        return Side(None, *patch) if patch else None

    def is_edit(self, old: Side, new: Side) -> bool:
        """Return whether two versions differ in their patch, and not only by a rebase."""
        same_patch = self.context.repo.objects.same_patch
        return not same_patch((old.base, old.commit), (new.base, new.commit))

    def comparisons(self, old: Side, new: Side) -> list[Comparison]:
        """Return the trees to compare to see how the patch changed from `old` to `new`."""
        return interdiff(self.context.repo, (old.base, old.commit), (new.base, new.commit))

    def files(self, comparisons: Sequence[Comparison]) -> tuple[FileChange, ...]:
        """Return the files that differ in the comparisons, with their line counts."""
        return tuple(file for one in comparisons for file in file_changes(self.context.repo, one))


def diff(
    context: Context,
    number: int,
    *,
    start: str | None = None,
    end: str | None = None,
    since_review: bool = False,
) -> DiffResult:
    """Return how a pull request's patch differs between two of its versions.

    `start` and `end` are revisions as the user named them. By default it shows the latest edit. The
    newer one, if it is a revision, is remembered as shown to the user.
    """
    if since_review and start is not None:
        raise UsageError(
            "--from and --since-review contradict each other", hint="Keep one of them."
        )
    versions = _read(context, number)
    old = None if start is None else versions.named(start)
    old = versions.last_reviewed() if since_review else old
    if end is None and versions.local and not old:
        end = LOCAL
    new = versions.submitted[-1] if end is None else versions.named(end)
    old = old or _before(versions, new, skip_rebases=end is None)
    comparisons, pull = versions.comparisons(old, new), versions.change.pull
    if new.revision not in (0, LOCAL):
        note_shown(context.repo, {pull.url: new.commit})
    return DiffResult(
        number=number,
        url=pull.url,
        title=pull.title,
        old=old,
        new=new,
        files=versions.files(comparisons),
        with_rebase=tuple(path for one in comparisons for path in one.only),
        patch="".join(patch_text(context.repo, one) for one in comparisons),
    )


def _before(versions: _Versions, new: Side, *, skip_rebases: bool) -> Side:
    """Return the version to compare `new` with when the user has named none.

    That is the local commit's source, or the previous revision. With `skip_rebases` it is the
    revision before the latest real edit.
    """
    sides = versions.submitted
    if not isinstance(new.revision, int):
        return versions.source() or sides[-1]
    steps = reversed(list(pairwise(sides[: new.revision + 1])))
    return next((a for a, b in steps if not skip_rebases or versions.is_edit(a, b)), sides[0])


def log(context: Context, number: int) -> LogResult:
    """Return a pull request's revisions with their reviews, and any unsubmitted local edit."""
    versions = _read(context, number)
    pull, reviews = versions.change.pull, context.forge.reviews(number)
    steps = list(pairwise(versions.submitted))
    if versions.local:
        unsent = versions.source() or versions.submitted[-1], versions.named(LOCAL)
        steps += [unsent] if versions.is_edit(*unsent) else []
    revisions = tuple(_logged(versions, old, new, reviews) for old, new in steps)
    return LogResult(number, pull.url, pull.title, revisions)


def _logged(
    versions: _Versions, old: Side, new: Side, reviews: Sequence[PastReview]
) -> LoggedRevision:
    """Return the log's entry for the version `new`, which followed `old`."""
    assert new.revision
    commit, is_edit = versions.context.repo.objects.commit(new.commit), versions.is_edit(old, new)
    return LoggedRevision(
        revision=new.revision,
        kind="first" if new.revision == 1 else "edit" if is_edit else "rebase",
        commit=new.commit,
        base=new.base,
        note=note_of(commit),
        author=readable(commit.author.name),
        date=datetime.fromtimestamp(commit.author.seconds, UTC).isoformat(),
        files=versions.files(versions.comparisons(old, new)) if is_edit else (),
        reviews=tuple(dict.fromkeys(review for review in reviews if review.commit == new.commit)),
    )


def _read(context: Context, number: int) -> _Versions:
    """Read a pull request's revisions from the forge, and find its local commit."""
    context.progress.step("Reading the revisions")
    stack = with_commits(context, read_remote_stack(context, number), stack_top(context.repo))
    context.memory.offer()
    change = stack.known[number]
    if not change.revisions:
        raise Refused(
            f"#{number} has been merged, and its revisions are no longer apart from its base",
            hint=f"See them at {change.pull.url}/commits.",
        )
    both = stack.change(number)
    return _Versions(context, stack.view.viewer, change, both.local, both.drift)
