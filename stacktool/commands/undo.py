"""`undo`: take back the last rewrite of this branch.

`submit` may have written its trailers into the commits since, and the user may have committed on
top. Neither counts as a change of mind, so both are carried over to the restored commits. Without
the newer source id, the next submit would take the user's own revisions for someone else's.
"""

from collections.abc import Iterator, Mapping, Sequence

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.git.objects import Conflict, Objects
from stacktool.read.offline import number_in
from stacktool.read.trunk import known_trunks
from stacktool.rewrite.engine import Engine
from stacktool.rewrite.undo_log import UndoEntry, read_undo_log, write_undo_log
from stacktool.stack.commits import Commit, short
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import link_url, read_link, read_source, with_link
from stacktool.stack.model import MAX_CHANGES
from stacktool.stack.rewrites import Position, RewriteResult, RewrittenChange, branch_name
from stacktool.values import Value, replace
from stacktool.workspace.memory import Memory


class UndoResult(RewriteResult, frozen=True):
    undone: str = ""
    """The command that was taken back."""


class _Since(Value, frozen=True):
    """What has become of a rewrite's result."""

    twins: Mapping[str, Commit]
    """Its commits that have new trailers, each with the commit as it is now."""
    later: Sequence[Commit]
    """The commits on top of it, bottom first."""


def undo(engine: Engine) -> UndoResult:
    repo, here = engine.repo, engine.start()
    entries = read_undo_log(repo)
    entry = _last(entries, here, heads.worktree_name(repo))
    is_switch = entry.before.branch != entry.after.branch
    result = (_switch_back if is_switch else _restore)(engine, entry, here)
    if not engine.dry_run:
        write_undo_log(repo, [other for other in entries if other is not entry])
        _restore_texts(Memory(repo.state_dir, entry.repository), entry)
    return result


def _last(entries: Sequence[UndoEntry], here: Position, worktree: str) -> UndoEntry:
    for entry in reversed(entries):
        if entry.after.branch == here.branch and (here.branch or entry.worktree == worktree):
            return entry
    raise Refused(
        f"there is nothing to undo on {branch_name(here.branch) or 'this detached HEAD'}",
        hint="`undo` takes back stacktool's own rewrites. `git reflog` lists the others.",
    )


def _switch_back(engine: Engine, entry: UndoEntry, here: Position) -> UndoResult:
    """Undo a checkout. Its branch goes too, unless there has been work on it."""
    repo, there = engine.repo, entry.before
    if there.branch:
        heads.check_free(repo, there.branch)
        tip = repo.resolve(there.branch)
        there = Position(there.branch, tip) if tip else Position(None, there.commit)
    is_untouched = here == entry.after
    if not is_untouched and not here.branch:
        raise _moved_on(entry)
    trees = repo.objects.tree(here.commit), repo.objects.tree(there.commit)
    engine.move(here, there, there.commit, trees, "undo")
    if here.branch and is_untouched and not engine.dry_run:
        heads.set_ref(repo, here.branch, here.commit, entry.replaced, "undo")
    notes = () if is_untouched else (f"The branch {here.name} has moved since, and so it stays.",)
    return UndoResult(
        branch_name(there.branch), here.commit, there.commit, notes=notes, undone=entry.command
    )


def _restore(engine: Engine, entry: UndoEntry, here: Position) -> UndoResult:
    objects = engine.repo.objects
    heads.check_free(engine.repo, here.branch)
    since = _since(objects, entry, here.commit)
    # What `git pull` has put on top is trunk's, and must not be copied onto the old stack.
    trunks = heads.existing(engine.repo, known_trunks(engine.repo, engine.memory))
    if since.later and not engine.repo.history.between(trunks, [since.later[0].sha]):
        raise _moved_on(entry)
    restored = _relinked(engine, entry, since)
    tip = restored.get(entry.before.commit, entry.before.commit)
    for commit in since.later:
        tree = _clean(objects.replay(commit.parents[0], commit.sha, onto=tip), entry)
        tip = objects.rewrite(commit, tree=tree, parents=[tip])
    # What `amend` and `absorb` took from the index goes back there.
    files = _clean(
        objects.replay(entry.before.commit, entry.staged or entry.before.commit, tip), entry
    )
    trees = objects.tree(here.commit), files
    engine.move(here, replace(here, commit=tip), here.commit, trees, "undo")
    return UndoResult(
        branch=branch_name(here.branch),
        before=here.commit,
        after=tip,
        changes=tuple(_rows(objects, entry, since, restored)),
        notes=tuple(_on_the_remote(objects, entry, since)),
        undone=entry.command,
    )


def _since(objects: Objects, entry: UndoEntry, head: str) -> _Since:
    later: list[Commit] = []
    while not objects.missing([entry.after.commit]) and len(later) < MAX_CHANGES:
        commit = objects.commit(head)
        twins = _twins(objects, objects.commit(entry.after.commit), commit)
        if twins is not None:
            return _Since(twins, later)
        # A commit that was amended or rebased by hand is no new work to carry over.
        if len(commit.parents) != 1 or _is_one_of(objects, commit, entry):
            break
        later.insert(0, commit)
        head = commit.parents[0]
    raise _moved_on(entry)


def _is_one_of(objects: Objects, commit: Commit, entry: UndoEntry) -> bool:
    return commit.fingerprint == objects.commit(entry.after.commit).fingerprint


def _twins(objects: Objects, then: Commit, now: Commit) -> dict[str, Commit] | None:
    """None unless the two histories differ in nothing but stacktool's trailers."""
    twins = {}
    while then.sha != now.sha:
        if not (then.parents and now.parents) or _essence(then) != _essence(now):
            return None
        twins[then.sha] = now
        then, now = objects.commit(then.parents[0]), objects.commit(now.parents[0])
    return twins


def _essence(commit: Commit) -> object:
    return commit.tree, commit.author, commit_text(commit), commit.parents[1:]


def _relinked(engine: Engine, entry: UndoEntry, since: _Since) -> dict[str, str]:
    """The new id of each old commit that needs one."""
    objects = engine.repo.objects
    restored = {sha: twin.sha for sha, twin in since.twins.items()}
    # An old commit lacks the edits that were pulled into it, and an unlinked one has its own link.
    heirs = {
        row.before: twin
        for row in entry.changes
        if (twin := since.twins.get(row.after or "")) and row.action not in ("pulled", "unlinked")
    }
    old = engine.repo.history.between([entry.after.commit], [entry.before.commit])
    for commit in map(objects.commit, old if since.twins else ()):
        message, heir = commit.message, heirs.get(commit.sha)
        if heir and (url := link_url(heir.text)) and (source := read_source(heir.message)):
            message = with_link(message, url, source, number_in)
        parents = [restored.get(parent, parent) for parent in commit.parents]
        restored[commit.sha] = objects.rewrite(commit, parents=parents, message=message)
    return restored


def _rows(
    objects: Objects, entry: UndoEntry, since: _Since, restored: Mapping[str, str]
) -> Iterator[RewrittenChange]:
    for row in entry.changes:
        twin = since.twins.get(row.after or "")
        now = twin.sha if twin else row.after
        if row.before and row.before != row.after:
            commit = objects.commit(restored.get(row.before, row.before))
            yield RewrittenChange("restored", _number_of(commit), commit.title, now, commit.sha)
        elif now and not row.before:
            yield RewrittenChange("dropped", row.number, row.title, now, None)


def _on_the_remote(objects: Objects, entry: UndoEntry, since: _Since) -> Iterator[str]:
    pushed: list[str] = []
    orphaned: list[str] = []
    for row in entry.changes:
        twin = since.twins.get(row.after or "")
        if (
            twin
            and (number := _number_of(twin))
            and twin.message != objects.commit(row.after or "").message
        ):
            is_orphan = row.action == "unlinked" or not row.before
            (orphaned if is_orphan else pushed).append(f"#{number}")
    if pushed:
        way_on = {
            "sync": "A pull request cannot go back to an older trunk, so sync before you submit.",
            "pull": "Pull again before you submit.",
        }.get(entry.command, "The next `stacktool submit` adds a revision that takes it back.")
        yield f"The remote keeps what was submitted since to {', '.join(pushed)}. {way_on}"
    if orphaned:
        yield f"The remote keeps {', '.join(orphaned)}. `stacktool abandon PR` closes one."
    if landed := [f"#{row.number}" for row in entry.changes if row.action == "landed"]:
        yield f"Trunk keeps what has landed: {', '.join(landed)}."
    if entry.command == "amend" and entry.changes[0].action == "reworded":
        yield "If the new message was submitted, its pull request has it until the next submit."


def _restore_texts(memory: Memory, entry: UndoEntry) -> None:
    """Otherwise the old message would pass for a new edit, and overwrite the web's."""
    for number, (before, after) in entry.texts.items():
        if memory.seen.pull(number).text == after:
            memory.seen.pull(number).text = before
    if entry.texts:
        memory.save()


def _clean(tree: str | Conflict, entry: UndoEntry) -> str:
    if isinstance(tree, Conflict):
        raise Refused(
            f"the commits made since `stacktool {entry.command}` depend on it",
            details=tree.paths,
            hint=f"Nothing was changed. The old stack is at {short(entry.before.commit)}.",
        )
    return tree


def _moved_on(entry: UndoEntry) -> Refused:
    return Refused(
        f"HEAD has been rewritten or moved since `stacktool {entry.command}`",
        hint=f"To go back all the same, run `git reset --keep {short(entry.before.commit)}`.",
    )


def _number_of(commit: Commit) -> int | None:
    return read_link(commit.text, number_in).number
