"""A rewrite that waits for the user to resolve a conflict.

It belongs to one worktree. Meanwhile `HEAD` is detached, and the branch stays where it was, so
even losing this file loses no commit. The uncommitted work has a ref of its own for that case.
"""

from pathlib import Path

from stacktool.errors import Refused, UsageError
from stacktool.git import heads
from stacktool.git.file_writer import WorkState
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.stack.commits import encode
from stacktool.stack.rewrites import Build, Position, Rewrite
from stacktool.state_files import load_state, save_state
from stacktool.values import Value

_WITH_FLAGS = ("amend", "checkout", "cherry-pick", "pull", "sync")


class Stop(Value, frozen=True):
    """The conflict that the user was left at."""

    head: str
    """The commit that the user resolves the conflict on."""
    patch: str
    """The throwaway commit that git applied there, and names in its markers."""
    files: str
    """The tree of the files as git left them, which tells the user's work since from ours."""


class Pending(Value, frozen=True):
    """A rewrite that has stopped: its plan, how far it has got, and the work that it put away."""

    plan: Rewrite
    build: Build
    work: WorkState
    """What was uncommitted when the command began."""
    stop: Stop | None
    """None while stacktool itself changes the files, and so after it was killed doing that."""
    brought: tuple[str, ...] = ()
    """The paths that the user has added at earlier conflicts."""


def read_pending(repo: Repository) -> Pending | None:
    """Return the rewrite that has stopped at a conflict in this worktree, if any."""
    if _path(repo).exists() and not repo.resolve("HEAD"):
        # Without a checkout, there is nothing that a conflict could hold up.
        return None
    rescue = (
        "Go back with `git switch --force BRANCH`. "
        f"`git stash apply {_work_ref(repo)}` then restores uncommitted edits."
    )
    return load_state(_path(repo), Pending, if_damaged=rescue)


def stack_top(repo: Repository) -> str | None:
    """Return the top commit of the user's stack, or None if the branch has no commits.

    That is not `HEAD` while they stand on a lower change, or at a conflict.
    """
    pending = read_pending(repo)
    if pending and not repo.current_branch():
        return pending.plan.start.commit
    head = repo.resolve("HEAD")
    return heads.place(repo).commit if head and repo.is_detached else head


def required_top(repo: Repository) -> str:
    """Return the top commit of the user's stack, or refuse if the branch has no commits."""
    if top := stack_top(repo):
        return top
    raise UsageError("this branch has no commits yet", hint="Commit your work first.")


def check_not_pending(repo: Repository) -> None:
    """Refuse while a rewrite has stopped at a conflict in this worktree."""
    if not (pending := read_pending(repo)):
        return
    command = pending.plan.command
    if not pending.stop:
        raise cannot_continue(command, f"`stacktool {command}` was interrupted")
    raise Refused(f"`stacktool {command}` has stopped at a conflict", hint=next_step(repo, command))


def check_restacked(repo: Repository) -> Position:
    """Return where the user stands, or refuse if plain git has moved `HEAD` in mid-stack."""
    here = heads.place(repo)
    if here.left:
        raise Refused(
            f"HEAD has moved, and the rest of {here.name} is not on top of it yet",
            hint="Run `stacktool restack`, and try again.",
            command="stacktool restack",
        )
    return here


def ending(command: str, how: str) -> str:
    """Return the command line that ends a stopped `command`. `how` is `continue` or `abort`."""
    return f"stacktool {command} --{how}" if command in _WITH_FLAGS else f"stacktool {how}"


def cannot_continue(command: str, why: str) -> Refused:
    """Return the refusal to continue a stopped command, which can only be aborted."""
    return Refused(why, hint=f"Run `{ending(command, 'abort')}`, and start again.")


def next_step(repo: Repository, command: str) -> str:
    """Return the hint that tells the user what to do at a conflict of `command`."""
    return f"Resolve the conflicts, `{git_add(repo)}` the files, and {ways_on(command)}"


def ways_on(command: str) -> str:
    """Return the end of a hint, which says how to continue a stopped command or abort it."""
    abort = "--abort" if command in _WITH_FLAGS else "stacktool abort"
    return f"run `{ending(command, 'continue')}`. To give up, use `{abort}`."


def git_add(repo: Repository) -> str:
    """Return the command that stages a resolution, which in a sparse checkout needs `--sparse`."""
    return "git add --sparse" if repo.config.flag("core.sparsecheckout") else "git add"


def write_pending(repo: Repository, pending: Pending | None) -> None:
    """Record a stopped rewrite and protect its objects from `git gc`. None deletes the record."""
    name = f"pending/{heads.worktree_name(repo)}"
    branches = _path(repo).with_name("pending-branches")
    if not pending:
        _path(repo).unlink(missing_ok=True)
        branches.unlink(missing_ok=True)
        heads.keep(repo, name, ())
        heads.force_ref(repo, _work_ref(repo), None)
        return
    plan, work, stop, done = pending.plan, pending.work, pending.stop, pending.build.done
    commits = [plan.start.commit, pending.build.tip, *(step.source for step in plan.steps)]
    commits += filter(None, [plan.start.at, *(new for _, new in plan.others.values())])
    commits += [*(to.onto for to in plan.destinations), *filter(None, (r.after for r in done))]
    trees = [tree for step in plan.steps for patch in step.patches for tree in patch]
    trees += filter(None, [plan.staged, stop.files if stop else None])
    heads.keep(repo, name, commits, trees)
    if not _path(repo).exists():
        stash = Worktree(repo).as_stash(work, repo.objects.tree(plan.start.head))
        heads.force_ref(repo, _work_ref(repo), stash)
    save_state(_path(repo), pending)
    # `Repository.follow` leaves these branches alone, in whichever worktree it runs.
    names = plan.start.branch, plan.branch, *(to.branch for to in plan.destinations)
    branches.write_bytes(encode("\n".join(filter(None, names))))


def _work_ref(repo: Repository) -> str:
    """The ref that holds a stopped rewrite's uncommitted work, in case its file is lost."""
    return f"refs/stacktool/work/{heads.worktree_name(repo)}"


def _path(repo: Repository) -> Path:
    return repo.git_dir / "stacktool" / "pending.json"
