"""Finds the work of a fork's pull request in local commits that no longer name it.

`unlink`, `fold`, `split` and plain git all lose the `Pull-Request` trailer. So the clone remembers
each revision that it takes from a fork, and knows it again by its author, a file, or its patch.
"""

from collections.abc import Iterator

from stacktool.git.objects import Objects
from stacktool.read.landed import holds
from stacktool.stack.commits import Commit, readable
from stacktool.stack.model import Submitted
from stacktool.workspace.context import Context
from stacktool.workspace.decisions import ForkRevision


def remember_fork_work(context: Context, change: Submitted) -> None:
    """Record a fork's revision that becomes or updates a local commit. Ignore other changes."""
    if change.branches.only_writers_push or change.landed:
        return
    decided = context.memory.decided[change.number]
    if all(taken.patch != change.patch for taken in decided.from_fork):
        files = _new_files(context.repo.objects, *change.patch)
        author = change.revisions[0].commit.author
        decided.from_fork = [*decided.from_fork, ForkRevision(change.patch, author, files)]


def fork_work_in(context: Context, commit: Commit) -> Iterator[tuple[int, ForkRevision]]:
    """Yield each remembered fork revision that `commit` has work of, with its pull request."""
    objects, parent = context.repo.objects, commit.parents[0]
    taken = [(n, one) for n, pull in context.memory.decided.items() for one in pull.from_fork]
    files = _new_files(objects, parent, commit.sha) if taken else {}

    def adds_patch(patch: tuple[str, str]) -> bool:
        """Return whether the commit holds this patch and its parent does not."""
        if not context.transport.can_get(patch):
            return False
        return holds(objects, commit.sha, patch) and not holds(objects, parent, patch)

    for number, one in taken:
        if (
            one.author == commit.author
            or files.items() & one.files.items()
            or (files.keys() & one.files.keys() and adds_patch(one.patch))
        ):
            yield number, one


def _new_files(objects: Objects, base: str, head: str) -> dict[str, str]:
    """Return the object id of each file that a patch changes, by path. A deleted one's is zeros."""
    fields = objects.differences(base, head, "--raw", "--ignore-submodules=none")
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {readable(path): status.split()[3] for status, path in pairs}
