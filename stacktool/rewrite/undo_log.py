"""The undo log: the last rewrites of this clone, oldest first."""

from collections.abc import Sequence
from pathlib import Path

from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.stack.descriptions import Text
from stacktool.stack.rewrites import Position, RewrittenChange
from stacktool.state_files import load_state, save_state
from stacktool.values import Value

DEPTH = 50


class UndoEntry(Value, frozen=True):
    command: str
    worktree: str
    before: Position
    after: Position
    replaced: str | None
    """The tip that `after.branch` had, if it existed."""
    staged: str | None
    """A commit with the tree of `before` and the staged edits that the rewrite took in."""
    changes: tuple[RewrittenChange, ...]
    repository: str
    texts: dict[int, tuple[Text | None, Text]]
    """Each last pulled message that the rewrite changed, before and after."""


class _Log(Value, frozen=True):
    entries: tuple[UndoEntry, ...]


def read_undo_log(repo: Repository) -> list[UndoEntry]:
    log = load_state(_path(repo), _Log, if_damaged="`git reflog` has their past.")
    return list(log.entries) if log else []


def write_undo_log(repo: Repository, entries: Sequence[UndoEntry]) -> None:
    kept = tuple(entries[-DEPTH:])
    commits = (sha for e in kept for sha in (e.before.commit, e.after.commit, e.replaced, e.staged))
    heads.keep(repo, "undo", filter(None, commits))
    save_state(_path(repo), _Log(kept))


def _path(repo: Repository) -> Path:
    return repo.state_dir / "undo.json"
