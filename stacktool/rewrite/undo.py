"""A branch as it was before a rewrite, with what has happened to it since.

`submit` may have written its trailers into the commits, and the user may have committed on top.
Neither counts as a change of mind, so both are carried over to the restored commits. Without the
newer source id, the next submit would take the user's own revisions for someone else's.
"""

from collections.abc import Mapping, Sequence

from stacktool.errors import Refused
from stacktool.git.objects import Conflict, Objects
from stacktool.read.offline import number_in
from stacktool.read.trunk_candidates import trunk_tips
from stacktool.rewrite.git_editor import GitEditor
from stacktool.rewrite.undo_log import UndoEntry
from stacktool.stack.commits import Commit, short
from stacktool.stack.descriptions import commit_text
from stacktool.stack.limits import MAX_CHANGES
from stacktool.stack.links import link_url, read_source, with_link
from stacktool.stack.rewrites import Position
from stacktool.values import Value


class Restored(Value, frozen=True):
    """A branch's commits as they were before a rewrite, with the later work carried over."""

    tip: str
    twins: Mapping[str, Commit] = {}
    """The rewrite's commits that have new trailers, each with the commit as it is now."""
    ids: Mapping[str, str] = {}
    """The new id of each old commit that needs one."""


def is_back(editor: GitEditor, before: str, after: str, tip: str) -> bool:
    """Return whether a branch, now at `tip`, already lacks the rewrite from `before` to `after`.

    A kill at either end of an `undo` can leave it so.
    """
    history = editor.repo.history
    if after in (before, tip):
        return before == after
    return tip == before or (
        history.is_ancestor(before, tip) and not history.is_ancestor(before, after)
    )


def has_no_news(editor: GitEditor, after: str | None, tip: str | None) -> bool:
    """Return whether a branch that was left at `after`, and is now at `tip`, only got trailers."""
    objects = editor.repo.objects
    if not (after and tip):
        return False
    return _twins(objects, objects.commit(after), objects.commit(tip)) is not None


def restored(editor: GitEditor, entry: UndoEntry, before: str, after: str, tip: str) -> Restored:
    """Rebuild the commits of a branch that `entry` took from `before` to `after`.

    The branch is at `tip` now. New trailers and new commits are carried over, and any other change
    since is refused.
    """
    repo, objects = editor.repo, editor.repo.objects
    since = _since(objects, after, tip)
    # What `git pull` has put on top is trunk's, and must not be copied onto the old stack.
    trunks = trunk_tips(repo, editor.memory)
    if not since or (since[1] and not repo.history.between(trunks, [since[1][0].sha])):
        raise moved_on(entry)
    twins, later = since
    ids = _relinked(editor, entry, twins, repo.history.between([after], [before]) if twins else [])
    top = ids.get(before, before)
    for commit in later:
        tree = clean(objects.replay(commit.parents[0], commit.sha, onto=top), entry)
        ids[commit.sha] = top = objects.rewrite(commit, tree=tree, parents=[top])
    return Restored(top, twins, ids)


def _since(
    objects: Objects, after: str, head: str
) -> tuple[dict[str, Commit], list[Commit]] | None:
    """Return what has happened to a branch between the commits `after` and `head`.

    That is the commits that got new trailers, and the new commits on top, bottom first. It is None
    if anything else has happened.
    """
    later: list[Commit] = []
    while not objects.missing([after]) and len(later) < MAX_CHANGES:
        then, commit = objects.commit(after), objects.commit(head)
        twins = _twins(objects, then, commit)
        if twins is not None:
            return twins, later
        # A commit that was amended or rebased by hand is no new work to carry over.
        if len(commit.parents) != 1 or commit.fingerprint == then.fingerprint:
            break
        later.insert(0, commit)
        head = commit.parents[0]
    return None


def _twins(objects: Objects, then: Commit, now: Commit) -> dict[str, Commit] | None:
    """Pair each commit of the history `then` with its copy in the history `now`.

    Returns None unless the two histories differ in nothing but stacktool's trailers.
    """
    twins = {}
    while then.sha != now.sha:
        if not (then.parents and now.parents) or _essence(then) != _essence(now):
            return None
        twins[then.sha] = now
        then, now = objects.commit(then.parents[0]), objects.commit(now.parents[0])
    return twins


def _essence(commit: Commit) -> object:
    """Return the parts of a commit that new trailers leave alone."""
    return commit.tree, commit.author, commit_text(commit), commit.parents[1:]


def _relinked(
    editor: GitEditor, entry: UndoEntry, twins: Mapping[str, Commit], old: Sequence[str]
) -> dict[str, str]:
    """Give the commits `old` the trailers that their successors have got since.

    Return the new ids.
    """
    objects = editor.repo.objects
    ids = {sha: twin.sha for sha, twin in twins.items()}
    # An old commit lacks the edits that were pulled into it, and an unlinked one has its own link.
    heirs = {
        row.before: twin
        for row in entry.changes
        if (twin := twins.get(row.after or "")) and row.action not in ("pulled", "unlinked")
    }
    # The rows are of one branch. The commits of the others keep their authors and titles.
    listed = {row.before for row in entry.changes}
    alike = {twin.fingerprint: twin for twin in twins.values()}
    for commit in map(objects.commit, old):
        message = commit.message
        heir = heirs.get(commit.sha) if commit.sha in listed else alike.get(commit.fingerprint)
        if heir and (url := link_url(heir.text)) and (source := read_source(heir.message)):
            message = with_link(message, url, source, number_in)
        parents = [ids.get(parent, parent) for parent in commit.parents]
        ids[commit.sha] = objects.rewrite(commit, parents=parents, message=message)
    return ids


def clean(tree: str | Conflict, entry: UndoEntry) -> str:
    """Return the merged tree, or refuse the undo if the merge has a conflict."""
    if isinstance(tree, Conflict):
        raise Refused(
            f"the commits made since `stacktool {entry.command}` depend on it",
            details=tree.paths,
            hint=f"Nothing was changed. The old stack is at {short(entry.before.commit)}.",
        )
    return tree


def moved_on(entry: UndoEntry) -> Refused:
    """Return the refusal to undo a rewrite whose branch has been changed by other means since."""
    return Refused(
        f"HEAD has been rewritten or moved since `stacktool {entry.command}`",
        hint=f"To go back all the same, run `git reset --keep {short(entry.before.commit)}`.",
    )


def where_head_is(objects: Objects, there: Position) -> list[str]:
    """Return the notes for a user who is back on their branch, but not at its top."""
    if not there.at:
        return []
    label = objects.commit(there.at).label
    if there.left:
        return [
            f"HEAD is on your {label}, without the rest on top. `stacktool restack` puts that back."
        ]
    return [f"You have checked out {label}. `stacktool top` goes to the top."]
