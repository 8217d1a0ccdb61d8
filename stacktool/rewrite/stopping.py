"""Leaves the user at a conflict with their uncommitted work set aside, and brings that back."""

from stacktool.git import heads
from stacktool.git.file_writer import WorkState
from stacktool.git.objects import Conflict
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.rewrite.building import draft_of
from stacktool.rewrite.checkpoint import Checkpoint, writing_files
from stacktool.stack.rewrites import (
    Build,
    Position,
    Rewrite,
)
from stacktool.values import replace
from stacktool.workspace.pending import (
    Pending,
    Stop,
    write_pending,
)


def folded_tree(repo: Repository, plan: Rewrite) -> str:
    """Return the tree of `HEAD`, with any edits that the plan takes into its commits."""
    return plan.staged or repo.objects.tree(plan.start.head)


def come_back(repo: Repository, pending: Pending, resolved: str, end: Position) -> list[str]:
    """End a rewrite that had stopped, put the uncommitted work on top, and return any notes.

    `resolved` is the tree with which the user has resolved the last conflict. If that work
    conflicts with the result, it is stashed instead.
    """
    plan, worktree, objects = pending.plan, Worktree(repo), repo.objects
    base, tree, notes = folded_tree(repo, plan), objects.tree(end.head), []
    if plan.staged:
        tree = objects.merge_favouring_ours(objects.tree(plan.start.head), tree, plan.staged)
    work = worktree.rebased(worktree.restaged(pending.work, plan.unstaged), base, tree)
    wanted = work if isinstance(work, WorkState) else WorkState(tree, tree)
    if tree != objects.tree(end.head):
        notes.append("The commits lack some of the staged edits, which stay staged.")
    here = heads.position(repo)
    with worktree.writer() as writer:
        point = Checkpoint(here, writer.work, (wanted,), end, plan.replaces, earlier=pending)
        notes += _keep_late_edits(repo, point.found, resolved)
        with writing_files(repo, writer, point):
            write_pending(repo, replace(pending, stop=None))
            writer.write(wanted)
            if isinstance(work, Conflict):
                worktree.stash(pending.work, base, f"before stacktool {plan.command}")
                notes.append(
                    "Your uncommitted edits conflict with the result. `git stash pop` has them."
                )
            heads.point(repo, here, end, plan.replaces, plan.command)
            write_pending(repo, None)
    return notes


def _keep_late_edits(repo: Repository, found: WorkState, resolved: str) -> list[str]:
    """Keep in a commit what was saved or staged after `continue` had read the resolution.

    Returns the note that names that commit, if there were such edits.
    """
    if found == WorkState(resolved, resolved):
        return []
    stash = Worktree(repo).as_stash(found, resolved)
    # git would take a short id that has only digits for a place in its list of stashes.
    return [f"Some files were edited meanwhile. `git stash apply {stash}` has those edits."]


def stop(
    repo: Repository, plan: Rewrite, build: Build, earlier: Pending | None, resolved: str
) -> list[str]:
    """Put the conflict of `build` into the files, record the rewrite, and return any notes.

    `earlier` is the rewrite's previous conflict, if any, and `resolved` the tree that resolved it.
    """
    objects, worktree = repo.objects, Worktree(repo)
    step = plan.steps[len(build.done)]
    (base, theirs), title = step.patches[build.applied], draft_of(objects, step).title
    head = objects.scratch(build.tree, build.tip, message=title) if build.applied else build.tip
    patch = objects.scratch(theirs, objects.scratch(base), message=title)
    here, there = heads.place(repo), Position(None, head)
    merged = objects.merge(base, build.tree, theirs)
    marked = merged.tree if isinstance(merged, Conflict) else merged
    clean = WorkState(build.tree, build.tree)
    with worktree.writer() as writer:
        found, targets = writer.work, (clean, WorkState(marked, marked))
        notes = _keep_late_edits(repo, found, resolved) if earlier else []
        pending = replace(earlier or Pending(plan, build, found, None), build=build, stop=None)
        point = Checkpoint(here, found, targets, there, patch=patch, earlier=earlier)
        with writing_files(repo, writer, point):
            write_pending(repo, pending)
            writer.write(clean)
            heads.set_head(repo, here, there)
            with worktree.writer() as second:
                second.apply(objects.commit(patch), marked)
            write_pending(repo, replace(pending, stop=Stop(head, patch, worktree.files())))
    return notes
