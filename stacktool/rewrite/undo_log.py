"""The undo log: the last rewrites of this clone, and those that were undone, oldest first."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stacktool.errors import StacktoolError
from stacktool.git import heads
from stacktool.git.file_writer import WorkState
from stacktool.git.repository import Repository
from stacktool.stack.descriptions import Text
from stacktool.stack.rewrites import BranchMove, Patch, PendingClose, Position, RewrittenChange
from stacktool.state_files import load_state, save_state
from stacktool.values import Value, field, replace
from stacktool.workspace.memory import Memory

DEPTH = 50


class UndoEntry(Value, frozen=True):
    """One rewrite, with all that is needed to take it back."""

    command: str
    worktree: str
    before: Position
    after: Position
    replaced: str | None
    """The tip that `after.branch` had, if it existed."""
    staged: str | None
    """A commit with the files of `before` and the staged edits that the rewrite took in."""
    changes: tuple[RewrittenChange, ...]
    repository: str
    texts: dict[int, tuple[Text | None, Text]]
    """Each last pulled message that the rewrite changed, before and after."""
    others: dict[str, BranchMove] = field(default_factory=dict)
    unstaged: Patch | None = None
    """The unstaged edits that the rewrite took in as if they had been staged."""
    imports: tuple[int, ...] = ()
    endings: dict[str, PendingClose] = field(default_factory=dict)
    former_endings: dict[str, PendingClose] = field(default_factory=dict)
    """What `endings` replaced, as when the survivor of one fold is folded in its turn."""

    def concerns(self, here: Position, worktree: str) -> bool:
        """Return whether this rewrite moved the user's branch, or their detached `HEAD`."""
        if here.branch:
            return here.branch in (self.after.branch, *self.others)
        return not self.after.branch and self.worktree == worktree

    def remember(self, memory: Memory) -> None:
        """Save the pulled messages, imports, drops and folds of this rewrite."""
        for number, (_, text) in self.texts.items():
            memory.seen.pull(number).text = text
        self._mark(memory, is_done=True)

    def forget(self, memory: Memory) -> None:
        """Take this rewrite's messages, imports, drops and folds back out of the clone's memory.

        Otherwise the restored message would pass for a new edit, and overwrite the one on the web.
        """
        for number, (before, after) in self.texts.items():
            if memory.seen.pull(number).text == after:
                memory.seen.pull(number).text = before
        self._mark(memory, is_done=False)

    def _mark(self, memory: Memory, *, is_done: bool) -> None:
        """Record this rewrite's imports, drops and folds as done, or as undone."""
        for number in self.imports:
            memory.decided[number].imported = is_done
        for url, ending in self.endings.items():
            memory.decided_at(url).ending = ending if is_done else self.former_endings.get(url)
        if self.texts or self.imports or self.endings:
            memory.save()


class UndoLog(Value, frozen=True):
    entries: tuple[UndoEntry, ...] = ()
    undone: tuple[UndoEntry, ...] = ()


def read_undo_log(repo: Repository) -> UndoLog:
    return load_state(_path(repo), UndoLog, if_damaged="`git reflog` has their past.") or UndoLog()


def under_present_names(repo: Repository, log: UndoLog) -> UndoLog:
    """Return the log with each branch as it is called now, without the entries of deleted ones.

    Otherwise a new branch would inherit the rewrites of an old one that had its name.
    """
    pasts = heads.branch_pasts(repo)

    def name_now(ref: str | None, *commits: str | None) -> str | None:
        heirs = (
            name for name in sorted(pasts, key=lambda name: name != ref) if ref in pasts[name].names
        )
        return next((name for name in heirs if not pasts[name].commits.isdisjoint(commits)), None)

    def renamed(entry: UndoEntry) -> Iterator[UndoEntry]:
        before, after = entry.before, entry.after
        is_switch = before.branch != after.branch
        own = name_now(after.branch, after.commit, entry.replaced)
        if not (own or is_switch) and after.branch in pasts and pasts[after.branch].is_whole:
            return
        after = replace(after, branch=own or after.branch)
        first = name_now(before.branch, before.commit) or before.branch
        before = replace(before, branch=first if is_switch else after.branch)
        others = {name_now(ref, *move) or ref: move for ref, move in entry.others.items()}
        yield replace(entry, before=before, after=after, others=others)

    return UndoLog(
        *(tuple(new for e in part for new in renamed(e)) for part in (log.entries, log.undone))
    )


def write_undo_log(repo: Repository, log: UndoLog) -> None:
    """Save the newest entries of the log, and protect their commits from `git gc`."""
    log = UndoLog(log.entries[-DEPTH:], log.undone[-DEPTH:])
    every = (*log.entries, *log.undone)
    commits = [sha for e in every for p in (e.before, e.after) for sha in (p.commit, p.at)]
    commits += [sha for e in every for sha in (e.replaced, e.staged)]
    commits += [sha for e in every for move in e.others.values() for sha in move]
    heads.keep(repo, "undo", filter(None, commits), (t for e in every for t in e.unstaged or ()))
    save_state(_path(repo), log)


@contextmanager
def recording(repo: Repository, log: UndoLog, entry: UndoEntry) -> Iterator[None]:
    """Add an entry to the undo log before the block rewrites, and remove it if that is refused.

    The entry is written first, so that whatever a kill leaves can be undone. What could be redone
    on that branch is dropped.
    """
    entries = log.entries
    # A rerun stands in for the run that was cut short before it had moved anything.
    if entries and entries[-1].before == entry.before != entries[-1].after:
        is_void = (
            entries[-1].command == entry.command and entries[-1].after.branch == entry.after.branch
        )
        entries = entries[:-1] if is_void else entries
    undone = tuple(e for e in log.undone if not e.concerns(entry.after, entry.worktree))
    write_undo_log(repo, UndoLog((*entries, entry), undone))
    try:
        yield
    except StacktoolError:
        write_undo_log(repo, log)
        raise


def record_absorbed(repo: Repository, edits: WorkState | None) -> None:
    """Add to the last entry the uncommitted edits that its rewrite swallows, for `undo`."""
    if edits:
        log = read_undo_log(repo)
        staged, unstaged = repo.objects.scratch(edits.files), (edits.index, edits.files)
        last = replace(log.entries[-1], staged=staged, unstaged=unstaged)
        write_undo_log(repo, replace(log, entries=(*log.entries[:-1], last)))


def _path(repo: Repository) -> Path:
    return repo.state_dir / "undo.json"
