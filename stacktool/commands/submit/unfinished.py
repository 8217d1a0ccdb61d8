"""Local work that is half done, and that a submit would leave out or cut in two."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from stacktool.git.worktree import Worktree
from stacktool.workspace.context import Context


@contextmanager
def minding_local_work(context: Context, ask: Callable[[str], None]) -> Iterator[None]:
    """`ask` raises to stop. The files are looked at meanwhile, which is slow in a large clone."""
    worktree = Worktree(context.repo)
    if not context.repo.has_working_tree:
        yield
        return
    if worktree.operation() == "rebase":
        context.progress.notice(
            "`git rebase` is in progress. This sends only what it has reached, "
            "which can be half of a split change."
        )
        ask("Submit all the same?")
    with ThreadPoolExecutor(1) as pool:
        is_dirty = pool.submit(worktree.is_dirty)
        yield
    if is_dirty.result():
        context.progress.notice(
            "Your uncommitted edits are not in these pull requests. "
            "`stacktool absorb -a` folds them into their commits."
        )
