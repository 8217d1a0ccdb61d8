"""`--continue` and `--abort`, which are the same for every command."""

from stacktool.errors import NotYet, Refused
from stacktool.git import heads
from stacktool.git.file_writer import WorkState
from stacktool.rewrite.git_editor import GitEditor
from stacktool.rewrite.undo import where_head_is
from stacktool.stack.commits import short
from stacktool.stack.rewrites import Position, Rewrite, RewriteResult, branch_name
from stacktool.values import replace
from stacktool.workspace.memory import Memory
from stacktool.workspace.pending import (
    Pending,
    cannot_continue,
    ending,
    git_add,
    next_step,
    read_pending,
    write_pending,
)


def stopped(editor: GitEditor, command: str | None) -> Pending:
    """Return the rewrite that has stopped at a conflict here, or refuse if none has.

    If `command` is given, it must be that command's rewrite.
    """
    pending = read_pending(editor.repo)
    if not pending:
        raise Refused(
            f"no `stacktool {command}` has stopped at a conflict here"
            if command
            else "no command has stopped at a conflict here",
            hint="If it was interrupted, repeat the original command. "
            "If it has finished, `stacktool undo` takes it back.",
        )
    if command not in (None, other := pending.plan.command):
        raise Refused(
            f"it is `stacktool {other}` that has stopped", hint=next_step(editor.repo, other)
        )
    editor.guard_against_hooks(pending.plan.command)
    return pending


def resume(editor: GitEditor, recorded: Pending) -> RewriteResult:
    """Take the user's resolution of a conflict, and go on with the rewrite that had stopped."""
    editor = replace(editor, memory=Memory(editor.repo.state_dir, recorded.plan.repository))
    editor.recover()
    editor.check_git_is_idle()
    if not (pending := read_pending(editor.repo)):
        return _after_interruption(editor, recorded.plan)
    plan, build = pending.plan, pending.build
    tree = _resolution(editor, pending)
    for ref, tip in [(plan.branch, plan.replaces), *((d.branch, d.tip) for d in plan.destinations)]:
        if ref and editor.repo.resolve(ref) != tip:
            why = f"the branch {branch_name(ref)} has moved since the conflict"
            raise cannot_continue(plan.command, why)
    if not editor.dry_run:
        editor.worktree.end_conflict(resolved=True)
    resolved = replace(build, tree=tree, applied=build.applied + 1, conflicts=())
    brought = tuple(sorted(_brought(editor, pending, tree)))
    return editor.carry_on(plan, resolved, replace(pending, brought=brought))


def _after_interruption(editor: GitEditor, plan: Rewrite) -> RewriteResult:
    """Finish a rewrite that was cut short before its first conflict, or after its last step."""
    here = heads.place(editor.repo)
    if here == plan.start:
        return editor.run(plan)
    return RewriteResult(branch_name(here.branch), plan.start.commit, here.commit, plan.trunk)


def _brought(editor: GitEditor, pending: Pending, tree: str) -> set[str]:
    """Return the paths that the user has added to the index while resolving conflicts.

    `git add --all` also takes untracked files that were there all along, which an abort must keep.
    """
    added = editor.worktree.added
    paths = {*pending.brought, *(added(pending.stop.files, tree) if pending.stop else ())}
    return paths and paths & added(pending.work.files, tree)


def _resolution(editor: GitEditor, pending: Pending) -> str:
    """Return the tree with which the user has resolved the conflict, or say what is still to do."""
    repo, worktree, stop = editor.repo, editor.worktree, pending.stop
    command, here = pending.plan.command, heads.position(repo)
    # Out of habit, some people commit the resolution.
    if not stop or here.branch or not repo.history.is_ancestor(stop.head, here.commit):
        why = "HEAD has left the conflict" if stop else f"`stacktool {command}` was interrupted"
        raise cannot_continue(command, why)
    hint = next_step(repo, command)
    if paths := worktree.unmerged():
        raise NotYet("some conflicts are not resolved", details=paths, hint=hint)
    if paths := worktree.unstaged():
        raise NotYet(
            "some edits are not staged",
            details=paths,
            hint=f"`{git_add(repo)}` them or `git restore` them, "
            f"and run `{ending(command, 'continue')}`.",
        )
    tree = worktree.staged_tree()
    if paths := [p for p in pending.build.conflicts if worktree.has_markers(tree, p, stop.patch)]:
        raise NotYet("conflict markers are staged", details=paths, hint=hint)
    return tree


def abort(editor: GitEditor, recorded: Pending) -> RewriteResult:
    """Give up a rewrite at its conflict, and put `HEAD`, the index and the files back."""
    editor.recover()
    repo, here = editor.repo, heads.position(editor.repo)
    start, notes = recorded.plan.start, []
    if not (pending := read_pending(repo)):
        if heads.place(repo) != start:
            raise Refused(
                f"`stacktool {recorded.plan.command}` has finished",
                hint=f"To go back, run `git reset --keep {short(start.commit)}`.",
            )
        return RewriteResult(branch_name(here.branch), here.commit, here.commit)
    if not here.branch:
        editor.check_git_is_idle()
    has_left = bool(pending.stop and here.branch) or here.branch not in (None, start.branch)
    if has_left:
        start = here
    elif start.branch and (
        repo.resolve(start.branch) != start.commit or heads.used_elsewhere(repo, start.branch)
    ):
        notes.append(f"{start.name} has moved or is in use elsewhere, so HEAD stays detached.")
        start = Position(None, start.head)
    if not editor.dry_run:
        notes += _set_aside(editor, pending) if has_left else _restore(editor, pending, here)
        heads.set_head(repo, here, start)
        write_pending(repo, None)
    notes += where_head_is(repo.objects, start)
    return RewriteResult(branch_name(start.branch), here.commit, start.head, notes=tuple(notes))


def _restore(editor: GitEditor, pending: Pending, here: Position) -> list[str]:
    """Bring back the files from before the rewrite, and return notes for the user.

    Days can pass at a conflict, so whatever was done there is first kept in a commit.
    """
    worktree, stop, notes = editor.worktree, pending.stop, []
    found, ours = worktree.files(), stop.files if stop else pending.build.tree
    if found not in (ours, pending.work.files) and (stop or not worktree.unmerged()):
        commit = editor.repo.objects.scratch(found, here.commit, message="Before --abort")
        notes.append(f"The files as they were just now are in the commit {short(commit)}.")
    if not stop or editor.repo.history.is_ancestor(stop.head, here.commit):
        worktree.untrack(_brought(editor, pending, found))
    # An abort that was interrupted has written files that the index does not know yet.
    with worktree.writer(worktree.copies(found, pending.work.files)) as writer:
        writer.write(pending.work)
    editor.repo.overwritten.announce()
    worktree.end_conflict(resolved=False)
    return notes


def _set_aside(editor: GitEditor, pending: Pending) -> list[str]:
    """Stash the work that the rewrite had put away, and return a note that says so.

    This is for a user who has left the conflict for other work, which must not be overwritten.
    """
    tree = editor.repo.objects.tree(pending.plan.start.head)
    if pending.work == WorkState(tree, tree):
        return []
    editor.worktree.stash(pending.work, tree, f"before stacktool {pending.plan.command}")
    return ["HEAD had left the conflict. `git stash pop` has the edits that you had not committed."]
