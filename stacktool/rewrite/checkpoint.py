"""How things stood before files were written, so that a run that is cut short can be taken back.

The rerun takes it back and starts again, and so is a run like any other.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stacktool.errors import StacktoolError
from stacktool.git import heads
from stacktool.git.file_writer import FileWriter, WorkState
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.policy.verdicts import listing
from stacktool.stack.rewrites import Position
from stacktool.state_files import load_state, save_state
from stacktool.values import Value
from stacktool.workspace.pending import Pending, read_pending, write_pending


class Checkpoint(Value, frozen=True):
    """Where `HEAD` was and what the worktree held before a write, and where they were going."""

    here: Position
    found: WorkState
    targets: tuple[WorkState, ...]
    """What the index and the files become, in turn."""
    there: Position
    """Where `HEAD` goes."""
    tip: str | None = None
    """The tip that `there.branch` had."""
    patch: str | None = None
    """The throwaway commit that git applies last, if this leads to a conflict."""
    earlier: Pending | None = None
    """The conflict that the rewrite had stopped at."""
    is_for_hooks: bool = False
    """Whether the files are only written for hooks to see, so that `there` is not the end."""


@contextmanager
def writing_files(repo: Repository, writer: FileWriter, point: Checkpoint) -> Iterator[None]:
    """Record `point` while the block writes files, and go back to it if the block fails.

    It refuses beforehand if a file is in the way.
    """
    for target in point.targets:
        writer.check(target.files)
    trees = [tree for each in (point.found, *point.targets) for tree in (each.index, each.files)]
    if point.earlier and point.earlier.stop:
        trees.append(point.earlier.stop.files)
    heads.keep(repo, _ref(repo), (point.here.commit, point.here.head, point.there.commit), trees)
    save_state(_path(repo), point)
    try:
        yield
    except (StacktoolError, OSError, KeyboardInterrupt):
        # Ctrl-C also reaches the git processes that read and write objects.
        repo.objects.close()
        try:
            recover(repo)
        except StacktoolError as error:
            error.details += ("Some files may be changed. The next run puts them back.",)
            raise
        raise
    _forget(repo)
    repo.overwritten.announce()


def was_interrupted(repo: Repository) -> bool:
    """Return whether a command was killed in this worktree while it wrote files."""
    return _path(repo).exists()


def recover(repo: Repository) -> str:
    """Go back to the recorded checkpoint, if there is one.

    Return what to tell the user, if anything.
    """
    point = load_state(_path(repo), Checkpoint, if_damaged="`git status` shows what was written.")
    if not point:
        return ""
    now, there, pending = heads.position(repo), point.there, read_pending(repo)
    if pending and pending.stop and pending != point.earlier:
        # The conflict was recorded, and the user may have worked on it since.
        _forget(repo)
        return ""
    news = "A command was interrupted while it wrote files."
    if now == point.here.for_git or (now == there.for_git and (point.patch or point.is_for_hooks)):
        kept = Worktree(repo).take_back(point.found, point.targets, point.here.head, point.patch)
        if point.is_for_hooks:
            heads.set_head_for_hooks(repo, now, point.here)
        else:
            heads.set_head(repo, now, point.here)
            if there.branch and repo.resolve(there.branch) == there.commit:
                heads.set_ref(repo, there.branch, there.commit, point.tip, "interrupted")
        write_pending(repo, point.earlier)
        news += " They are back as they were before it"
        news += f", but for {listing(sorted(kept))}, edited since." if kept else "."
    elif now == there.for_git:
        # `HEAD` moves last, so the rewrite is done.
        write_pending(repo, None)
        news = ""
    elif point.is_for_hooks and _stash_found(repo, point):
        news += " HEAD has moved since. `git stash pop` has the edits that you had not committed."
    else:
        news += " HEAD has moved since, so they stay. Look for them in `git status`."
    _forget(repo)
    return news


def _stash_found(repo: Repository, point: Checkpoint) -> bool:
    """Stash the uncommitted work that only the checkpoint holds. Return False if there is none."""
    tree = repo.objects.tree(point.here.head)
    if point.found == WorkState(tree, tree):
        return False
    Worktree(repo).stash(point.found, tree, "before stacktool ran the hooks")
    return True


def _forget(repo: Repository) -> None:
    """Delete the checkpoint, and let `git gc` have the objects that it protected."""
    _path(repo).unlink()
    heads.keep(repo, _ref(repo), ())


def _ref(repo: Repository) -> str:
    """The name under which this worktree's checkpoint protects its objects."""
    return f"checkpoint/{heads.worktree_name(repo)}"


def _path(repo: Repository) -> Path:
    return repo.git_dir / "stacktool" / "checkpoint.json"
