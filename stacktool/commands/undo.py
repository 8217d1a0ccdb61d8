"""`undo` and `redo`: take back the last rewrite of this branch, with all that it moved."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from shlex import quote

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.git.objects import Conflict, Objects
from stacktool.git.repository import Repository
from stacktool.read.offline import number_in
from stacktool.rewrite.git_editor import GitEditor
from stacktool.rewrite.undo import (
    Restored,
    clean,
    has_no_news,
    is_back,
    moved_on,
    restored,
    where_head_is,
)
from stacktool.rewrite.undo_log import (
    UndoEntry,
    UndoLog,
    read_undo_log,
    under_present_names,
    write_undo_log,
)
from stacktool.stack.commits import Commit, short
from stacktool.stack.links import read_link
from stacktool.stack.rewrites import (
    BranchMove,
    MovedBranch,
    Position,
    RewriteAction,
    RewriteResult,
    RewrittenChange,
    branch_name,
)
from stacktool.values import Value, replace
from stacktool.workspace.memory import Memory


class UndoResult(RewriteResult, frozen=True):
    undone: str = ""
    """The command that was taken back, or done again."""


class LoggedRewrite(Value, frozen=True):
    command: str
    branches: tuple[str, ...]
    before: str
    after: str
    changes: tuple[RewrittenChange, ...]
    is_undone: bool


class UndoList(Value, frozen=True):
    rewrites: tuple[LoggedRewrite, ...]
    """Of this branch, newest first."""


def undo(editor: GitEditor) -> UndoResult:
    """Take back the last rewrite that concerns the current branch.

    That includes the other branches that it moved, and what it made the clone remember.
    """
    repo, here = editor.repo, editor.start(is_restacked=False)
    log, worktree = _read_log(repo), heads.worktree_name(repo)
    entry = next((e for e in reversed(log.entries) if e.concerns(here, worktree)), None)
    if not entry:
        raise Refused(
            f"there is nothing to undo on {_name(here)}",
            hint="`undo` takes back stacktool's own rewrites. `git reflog` lists the others.",
        )
    editor.guard_against_hooks(entry.command)
    result = (_switch_back if _is_switch(entry) else _restore)(editor, entry, here)
    if not editor.dry_run:
        entry.forget(Memory(repo.state_dir, entry.repository))
        write_undo_log(repo, UndoLog(_without(log.entries, entry), (*log.undone, entry)))
    return result


def redo(editor: GitEditor) -> UndoResult:
    """Do again the rewrite of the current branch that was undone last."""
    repo, here = editor.repo, editor.start(is_restacked=False)
    log, worktree = _read_log(repo), heads.worktree_name(repo)
    entry = next((e for e in reversed(log.undone) if _reversed(e).concerns(here, worktree)), None)
    if not entry:
        raise Refused(
            f"there is nothing to redo on {_name(here)}",
            hint="`redo` takes back an `undo`, until the next rewrite.",
        )
    editor.guard_against_hooks(entry.command)
    if _is_switch(entry):
        result = _switch_again(editor, entry, here)
    else:
        result = _restore(editor, _reversed(entry), here, redoes=entry)
    if not editor.dry_run:
        entry.remember(Memory(repo.state_dir, entry.repository))
        write_undo_log(repo, UndoLog((*log.entries, entry), _without(log.undone, entry)))
    return result


def list_rewrites(editor: GitEditor) -> UndoList:
    """Return the rewrites of the current branch that can be redone or undone."""
    repo = editor.repo
    log, here, worktree = _read_log(repo), heads.place(repo), heads.worktree_name(repo)
    undone = [e for e in log.undone if _reversed(e).concerns(here, worktree)]
    done = [e for e in reversed(log.entries) if e.concerns(here, worktree)]
    return UndoList(
        tuple(
            LoggedRewrite(
                command=entry.command,
                branches=tuple(filter(None, map(branch_name, (entry.after.branch, *entry.others)))),
                before=entry.before.commit,
                after=entry.after.commit,
                changes=entry.changes,
                is_undone=at < len(undone),
            )
            for at, entry in enumerate([*undone, *done])
        )
    )


def _read_log(repo: Repository) -> UndoLog:
    """Read the undo log, with renamed branches under their present names."""
    return under_present_names(repo, read_undo_log(repo))


def _name(here: Position) -> str:
    return branch_name(here.branch) or "this detached HEAD"


def _without(entries: Sequence[UndoEntry], entry: UndoEntry) -> tuple[UndoEntry, ...]:
    return tuple(other for other in entries if other is not entry)


def _is_switch(entry: UndoEntry) -> bool:
    """Return whether a rewrite ended on another branch than it began on, as `checkout` does."""
    return entry.before.branch != entry.after.branch


def _reversed(entry: UndoEntry) -> UndoEntry:
    """Return the entry with before and after swapped, so that undoing it is a redo."""
    return replace(
        entry,
        before=entry.after,
        after=entry.before,
        staged=None,
        unstaged=entry.unstaged and entry.unstaged[::-1],
        changes=tuple(replace(row, before=row.after, after=row.before) for row in entry.changes),
        others={ref: move[::-1] for ref, move in entry.others.items()},
        endings={},
    )


def _switch_back(editor: GitEditor, entry: UndoEntry, here: Position) -> UndoResult:
    """Undo a checkout: switch back, and reset or delete its branch unless it has new work."""
    repo, there = editor.repo, entry.before
    if there.branch:
        heads.check_free(repo, there.branch)
        tip = repo.resolve(there.branch)
        there = (
            there
            if tip == there.commit
            else Position(there.branch if tip else None, tip or there.commit)
        )
    is_untouched = here.commit == entry.after.commit
    if not is_untouched and not here.branch:
        raise moved_on(entry)
    trees = repo.objects.tree(here.head), repo.objects.tree(there.head)
    editor.move(here, there, there.commit, trees, "undo")
    if here.branch and is_untouched and not editor.dry_run:
        heads.set_ref(repo, here.branch, here.commit, entry.replaced, "undo")
    notes = () if is_untouched else (f"The branch {here.name} has moved since, and so it stays.",)
    return UndoResult(
        branch_name(there.branch), here.commit, there.commit, notes=notes, undone=entry.command
    )


def _switch_again(editor: GitEditor, entry: UndoEntry, here: Position) -> UndoResult:
    """Redo a checkout: switch to its branch, and make that again if `undo` took it away."""
    repo, there = editor.repo, entry.after
    heads.check_free(repo, there.branch)
    tip = there.branch and repo.resolve(there.branch)
    if tip not in (None, entry.replaced):
        there = replace(there, commit=tip or "")
    editor.move(
        here, there, tip, (repo.objects.tree(here.head), repo.objects.tree(there.head)), "redo"
    )
    return UndoResult(branch_name(there.branch), here.commit, there.commit, undone=entry.command)


def _restore(
    editor: GitEditor, entry: UndoEntry, here: Position, redoes: UndoEntry | None = None
) -> UndoResult:
    """Put the branches, `HEAD` and the staged edits back as they were before `entry`.

    For a redo, `entry` is the reverse of `redoes`.
    """
    repo, objects = editor.repo, editor.repo.objects
    heads.check_free(repo, here.branch)
    moves: dict[str | None, BranchMove] = {
        entry.after.branch: (entry.before.commit, entry.after.commit)
    }
    moves.update(entry.others.items())
    before, after = moves.pop(here.branch)
    if not before:
        raise Refused(
            f"`stacktool {entry.command}` made the branch {here.name}, which would be deleted",
            hint=f"Run `{heads.command_to_reach(repo, entry.after.name)}`, and try again there.",
        )
    after = after or before
    others, notes = _restore_others(editor, entry, moves)
    if is_back(editor, before, after, here.commit):
        found, there = Restored(here.commit), here
    else:
        found = restored(editor, entry, before, after, here.commit)
        there = _position(editor, entry, here, found)
        # What `amend` and `absorb` took from the index goes back there.
        edits = entry.before.head, entry.staged or entry.before.head
        if isinstance(objects.replay(*edits, there.head), Conflict) and not there.left:
            # Those edits only fit the change that they were made on.
            there = replace(there, at=found.ids.get(entry.before.at or "", entry.before.at))
        notes += where_head_is(objects, there)
        trees = objects.tree(here.head), clean(objects.replay(*edits, there.head), entry)
        restage = entry.unstaged and entry.unstaged[::-1]
        given_back = _with_edits_given_back(objects, redoes, here)
        editor.move(here, there, here.commit, trees, "undo", restage, may_absorb=given_back)
    if not editor.dry_run:
        repo.move_refs(others, "undo")
    return UndoResult(
        branch=branch_name(here.branch),
        before=here.commit,
        after=there.commit,
        changes=() if there == here else tuple(_rows(objects, entry, found)),
        notes=(*notes, *_notes_on_remote(editor, entry, found)),
        others=tuple(MovedBranch(branch_name(ref) or "", *move) for ref, move in others.items()),
        undone=entry.command,
    )


def _with_edits_given_back(objects: Objects, undone: UndoEntry | None, here: Position) -> str:
    """Return the tree of `HEAD` plus the staged edits that undoing `undone` gave back."""
    if undone and undone.staged:
        tree = objects.replay(undone.before.head, undone.staged, here.head)
        return tree if isinstance(tree, str) else objects.tree(undone.staged)
    return objects.tree(here.head)


def _position(editor: GitEditor, entry: UndoEntry, here: Position, found: Restored) -> Position:
    """Return where the branch and `HEAD` are to be after an undo.

    Only `HEAD` has what the user did with plain git in mid-stack, so it stays on that.
    """
    if here.left and here.at != entry.after.at:
        if not editor.repo.history.is_ancestor(here.left, found.tip):
            raise Refused(
                f"your later git commits are based on the result of `stacktool {entry.command}`",
                hint="Nothing was changed. To leave that behind, as the commit "
                f"{short(here.head)}, run `git switch {quote(here.name)}`, and try again.",
            )
        return replace(here, commit=found.tip)
    if (left := entry.before.left) and here.branch == entry.before.branch:
        return Position(here.branch, found.tip, entry.before.at, found.ids.get(left, left))
    return Position(here.branch, found.tip, _change_to_stand_on(entry, here, found))


def _change_to_stand_on(entry: UndoEntry, here: Position, found: Restored) -> str | None:
    """Return the lower change to stand on after an undo, or None for the branch's tip.

    It is where the user stood, or the old version of the change that they have moved to since.
    """
    then = next((sha for sha, twin in found.twins.items() if twin.sha == here.at), here.at)
    if here.branch == entry.after.branch and then == entry.after.at:
        at = entry.before.at
    elif not then or here.at in found.ids or then not in (row.after for row in entry.changes):
        at = here.at if here.branch == entry.after.branch else None
    else:
        at = next(row.before for row in entry.changes if row.after == then)
    at = found.ids.get(at or "", at)
    return None if at == found.tip else at


def _restore_others(
    editor: GitEditor, entry: UndoEntry, moves: dict[str | None, BranchMove]
) -> tuple[dict[str, BranchMove], list[str]]:
    """Return the moves that restore the other branches, and notes on those that must stay."""
    repo, notes = editor.repo, []
    tips, worktrees = repo.branches() if moves else {}, heads.OtherWorktrees(repo)
    back: dict[str, BranchMove] = {}
    for ref, (before, after) in moves.items():
        tip = tips.get(ref or "")
        if (
            not ref
            or before in (tip, after)
            or (before and after and tip and is_back(editor, before, after, tip))
        ):
            continue
        why = worktrees.why_not_free(ref)
        if not why and (tip == after or (not before and has_no_news(editor, after, tip))):
            back[ref] = tip, before
        elif not why and before and after and tip:
            with suppress(Refused):
                back[ref] = tip, restored(editor, entry, before, after, tip).tip
        if ref in back:
            continue
        why = why or "it has changed since"
        if moved := next((row for row in entry.changes if row.moved_to), None):
            # Going back on one branch alone would leave the change on both, or on neither.
            raise Refused(
                f'the move of "{moved.title}" also changed {branch_name(ref)}, and {why}',
                hint="Nothing was changed. On the branch that has the change now, "
                "`stacktool move CHANGE --to BRANCH` takes it to the other.",
            )
        notes.append(f"{branch_name(ref)} stays as it is: {why}.")
    return back, notes


def _rows(objects: Objects, entry: UndoEntry, found: Restored) -> Iterator[RewrittenChange]:
    """Yield a row of the result for each commit that the undo restores or removes."""
    for row in entry.changes:
        twin = found.twins.get(row.after or "")
        now = twin.sha if twin else row.after
        if row.before and row.before != row.after:
            commit = objects.commit(found.ids.get(row.before, row.before))
            yield RewrittenChange("restored", _number_of(commit), commit.title, now, commit.sha)
        elif now and not row.before:
            how: RewriteAction = "folded" if row.action == "folded" else "dropped"
            yield RewrittenChange(how, row.number, row.title, now, None)


def _notes_on_remote(editor: GitEditor, entry: UndoEntry, found: Restored) -> Iterator[str]:
    """Yield notes on what the undo cannot take back, because it is on the forge already."""
    objects = editor.repo.objects
    pushed: list[str] = []
    orphaned: list[str] = []
    for row in entry.changes:
        twin = found.twins.get(row.after or "")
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
    if closed := [url for url in entry.endings if not editor.memory.decided_at(url).ending]:
        yield f"A submit has closed {', '.join(closed)} since. Reopen it before the next one."
    if entry.command == "amend" and entry.changes[0].action == "reworded":
        yield "If the new message was submitted, its pull request has it until the next submit."


def _number_of(commit: Commit) -> int | None:
    """Return the number of the pull request that a commit's trailers name, if any."""
    return read_link(commit.text, number_in).number
