"""Where `HEAD` stands, here and in the clone's other worktrees, and the refs that move with it."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from stacktool.errors import Refused, UsageError
from stacktool.git.reflogs import CREATED, Reflogs
from stacktool.git.repository import Repository
from stacktool.stack.rewrites import Position, branch_name
from stacktool.values import Value

# A visit to a lower change is on record in the reflog of `HEAD` and nowhere else. So the record
# is written in one step with the move, and ends by itself when the user switches with git.
_SWITCH = "checkout: moving from "
_VISIT = " for stacktool, in "
_FOR_HOOKS = "stacktool: run hooks"
_RENAMED = "Branch: renamed "
_MAX_ENTRIES = 1000


def position(repo: Repository) -> Position:
    """Return the branch and the commit of `HEAD`, as git sees them."""
    branch, head = repo.current_branch(), repo.resolve("HEAD")
    if not head:
        raise UsageError("this branch has no commits yet", hint="Commit your work first.")
    return Position(branch, head)


def place(repo: Repository) -> Position:
    """Return where the user stands.

    Unlike `position`, this knows that a `HEAD` which `down` or `goto` has detached is still on a
    lower change of its branch.
    """
    here = position(repo)
    return _place_of(repo, here, "HEAD") if repo.has_working_tree and not here.branch else here


def _place_of(repo: Repository, here: Position, head: str) -> Position:
    """Work out from its reflog which branch a detached `HEAD` stands in, if any.

    `head` is the ref's name, which may be that of another worktree's `HEAD`.
    """
    branch, been = _since_switch(_reflog(repo, head))
    if branch and (tip := repo.resolve(branch)):
        lost = repo.history.outside(tip, been)
        if held := [sha for sha in dict.fromkeys(been) if sha not in lost]:
            highest = min(held, key=lambda sha: len(repo.history.between([sha], [tip])))
            return Position(branch, tip, here.commit, None if highest == here.commit else highest)
    return here


def _since_switch(entries: Sequence[tuple[str, str]]) -> tuple[str | None, list[str]]:
    """Return the branch that the last switch in a reflog was a visit to, and the commits since."""
    been = []
    for sha, reason in entries:
        been.append(sha)
        if reason.startswith(_SWITCH):
            branch, *left = reason.partition(_VISIT)[2].split(" from ")
            return branch or None, [*been, *left]
    return None, been


def detached_past(repo: Repository) -> list[str]:
    """Return the commits that a detached `HEAD` has been on, on its way to its present one."""
    entries = _reflog(repo)
    return [*_since_switch(entries)[1], *_way_to(entries)]


def before_branching(repo: Repository, branch: str) -> list[str]:
    """Return the commits that a detached `HEAD` was on before `git switch -c` made this branch."""
    entries = _reflog(repo)
    made = rf"{_SWITCH}[0-9a-f]{{40,}} to {re.escape(branch_name(branch) or '')}"
    been: list[str] = []
    for at, (sha, reason) in enumerate(entries[:-1]):
        if re.fullmatch(made, reason) and entries[at + 1][0] == sha:
            been += _way_to(entries[at + 1 :])
    return been


def _way_to(entries: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Yield the commits of a reflog, back to the last switch.

    If that switch came back to a detached commit, go on from where `HEAD` had left that commit.
    """
    awaited = None
    for sha, reason in entries:
        if awaited:
            awaited = None if reason.startswith(f"{_SWITCH}{awaited} to ") else awaited
            continue
        yield sha
        awaited = sha if reason.startswith(_SWITCH) else None


def _reflog(repo: Repository, head: str = "HEAD") -> list[tuple[str, str]]:
    """Return the commit and the reason of each entry in the reflog of `HEAD`, newest first.

    Moves that were only made for hooks to run are left out.
    """
    options = ("--no-show-signature", "--format=%H %gs", f"--max-count={_MAX_ENTRIES}")
    lines = repo.git.attempt("log", "-g", *options, head, "--").stdout.split("\n")[:-1]
    return [line.partition(" ")[::2] for line in lines if not line.endswith(f" {_FOR_HOOKS}")]


def worktree_name(repo: Repository) -> str:
    """Return this worktree's name as git spells it in refs: `main-worktree` or `worktrees/NAME`."""
    return "main-worktree" if repo.git_dir == repo.common_dir else f"worktrees/{repo.git_dir.name}"


def branch_ref(repo: Repository, name: str) -> str:
    """Return the full ref for a branch name that the user typed, or refuse an invalid name."""
    ref = f"refs/heads/{name}"
    if name.startswith("-") or name == "HEAD" or repo.git.attempt("check-ref-format", ref).status:
        raise UsageError(f"{name!r} cannot be the name of a branch", hint="Choose another name.")
    return ref


def upstream(repo: Repository, branch: str | None, remote: str) -> str | None:
    """Return the branch of `remote` that a local branch tracks, if any."""
    section = f"branch.{branch_name(branch)}"
    if not branch or repo.config.get(f"{section}.remote") != remote:
        return None
    return branch_name(repo.config.get(f"{section}.merge"))


def set_upstream(repo: Repository, branch: str, remote: str, name: str) -> None:
    """Have a local branch, which need not exist yet, track the branch `name` of `remote`."""
    section = f"branch.{branch_name(branch)}"
    repo.git.run("config", f"{section}.remote", remote)
    repo.git.run("config", f"{section}.merge", f"refs/heads/{name}")


def created_from(repo: Repository, branches: Collection[str], remote: str) -> dict[str, str]:
    """Return the branch, local or of `remote`, that each local branch was cut from.

    It goes by the reflogs, and leaves out the branches of which they do not say.
    """
    reflogs = Reflogs(repo, branches)
    starts = {ref: reflogs.first_reason(ref).partition(CREATED)[2] for ref in branches}
    # The oldest switch to each branch comes last, and so wins.
    switches = (reason for _, reason in (_reflog(repo) if "HEAD" in starts.values() else ()))
    moves = (reason.removeprefix(_SWITCH).rpartition(" to ") for reason in switches)
    came_from = {f"refs/heads/{new}": old for old, _, new in moves}
    prefix = re.compile(rf"^(refs/heads/|(refs/remotes/)?{re.escape(remote)}/)")
    return {
        ref: name
        for ref, start in starts.items()
        if (name := prefix.sub("", came_from.get(ref, "") if start == "HEAD" else start))
    }


def remote_head(repo: Repository, remote: str) -> str | None:
    """Return the remote's default branch, as the clone's `refs/remotes/REMOTE/HEAD` has it.

    None if the clone lacks that ref.
    """
    prefix = f"refs/remotes/{remote}/"
    target = repo.git.attempt("symbolic-ref", "--quiet", f"{prefix}HEAD").stdout.strip()
    return target.removeprefix(prefix) or None


def existing(repo: Repository, refs: Iterable[str]) -> list[str]:
    """Return the commits of those of `refs` that exist, in order and without repeats."""
    return list(dict.fromkeys(filter(None, map(repo.objects.tip_of, refs))))


class OtherWorktrees:
    """The branches that the clone's other worktrees use. They are read once, when first needed."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo

    def refusal(self, branch: str) -> Refused | None:
        """Return the refusal to move a branch that another worktree uses, or None if none does."""
        name = branch_name(branch)
        if fields := self._checked_out.get(branch):
            folder = fields["worktree"]
            return Refused(
                f"the branch {name} is checked out in {folder}",
                hint="That worktree is gone. Run `git worktree prune`, and try again."
                if "prunable" in fields
                else f"Run `git -C {shlex.quote(folder)} switch --detach`, and try again.",
            )
        if branch in self._visited:
            folder = shlex.quote(self._visited[branch])
            return Refused(
                f"the worktree {folder} has checked out a commit of {name}",
                hint=f"Run the command there, or run `git -C {folder} switch --detach` first.",
            )
        if self._exist and branch in self._being_rebased:
            return Refused(
                f"another worktree is rebasing the branch {name}",
                hint="Finish that rebase or abort it, and try again. "
                "`git worktree list` shows where.",
            )
        return None

    def why_not_free(self, branch: str) -> str | None:
        """Return why a branch other than ours must not be moved now, as a clause, or None."""
        if refusal := self.refusal(branch):
            return refusal.message
        is_stopped = branch in self._being_rewritten
        return "a rewrite of it has stopped at a conflict" if is_stopped else None

    def command_to_reach(self, name: str) -> str:
        """Return the command that takes the user to a local branch, given by its short name.

        git refuses to switch to a branch that another worktree uses, so for that one it is `cd`.
        """
        ref = f"refs/heads/{name}"
        if folder := self._checked_out.get(ref, {}).get("worktree") or self._visited.get(ref):
            return f"cd {shlex.quote(folder)}"
        return f"{self._repo.frontend.switch_command} {shlex.quote(name)}"

    @cached_property
    def _exist(self) -> bool:
        return (self._repo.common_dir / "worktrees").exists()

    @cached_property
    def _checked_out(self) -> dict[str, dict[str, str]]:
        """The fields that `git worktree list` has for each other worktree, by its branch."""
        repo = self._repo
        listing = repo.git.run("worktree", "list", "--porcelain", "-z") if self._exist else ""
        records = (
            dict(field.partition(" ")[::2] for field in record.split("\0"))
            for record in reversed(listing.split("\0\0"))
        )
        return {
            r["branch"]: r for r in records if "branch" in r and not _is_here(repo, r["worktree"])
        }

    @cached_property
    def _visited(self) -> dict[str, str]:
        """The folder of each other worktree that stands on a lower change, by its branch."""
        visits = reversed(visits_elsewhere(self._repo).items())
        return {there.branch or "": str(_folder_of(self._repo, head)) for head, there in visits}

    @cached_property
    def _being_rebased(self) -> set[str]:
        return self._repo.being_rebased()

    @cached_property
    def _being_rewritten(self) -> set[str]:
        return self._repo.being_rewritten()


def used_elsewhere(repo: Repository, branch: str) -> Refused | None:
    """Return the refusal to move a branch that another worktree uses now, or None if none does."""
    return OtherWorktrees(repo).refusal(branch)


def command_to_reach(repo: Repository, name: str) -> str:
    """Return the command that takes the user to one local branch, given by its short name."""
    return OtherWorktrees(repo).command_to_reach(name)


def visits_elsewhere(repo: Repository) -> dict[str, Position]:
    """Return where each other worktree stands that is on a lower change of a branch.

    The keys are the names of those worktrees' `HEAD` refs.
    """
    linked = [f"worktrees/{folder.name}" for folder in repo.common_dir.glob("worktrees/*")]
    others = {"main-worktree", *linked} - {worktree_name(repo)}
    found = {}
    for head in (f"{name}/HEAD" for name in sorted(others)):
        is_detached = repo.git.attempt("symbolic-ref", "--quiet", head).status == 1
        if is_detached and _folder_of(repo, head).exists() and (sha := repo.resolve(head)):
            found[head] = _place_of(repo, Position(None, sha), head)
    return {head: there for head, there in found.items() if there.branch}


def _folder_of(repo: Repository, head: str) -> Path:
    """Return the top folder of the worktree whose `HEAD` ref has the name `head`."""
    if head.startswith("main-worktree/"):
        return repo.common_dir.parent
    own = repo.common_dir / head.removesuffix("/HEAD")
    return (own / (own / "gitdir").read_text().strip()).parent


def check_free(repo: Repository, branch: str | None) -> None:
    """Refuse if another worktree uses this branch."""
    if branch and (refusal := used_elsewhere(repo, branch)):
        raise refusal


def set_ref(repo: Repository, ref: str, old: str | None, new: str | None, reason: str) -> None:
    """Move, create or delete a ref, unless someone else has moved it since."""
    if old != new:
        change = (ref, new, old or "") if new else ("-d", ref, old or "")
        repo.git.run("update-ref", "-m", f"stacktool {reason}", *change)


def set_head(repo: Repository, old: Position, new: Position) -> None:
    """Point `HEAD` at a branch or a commit, and leave the index and the files alone."""
    before, after = old.for_git, new.for_git
    # `git switch -` finds the previous branch by these words in the reflog.
    reason = f"{_SWITCH}{before.name} to {after.name}"
    if before.branch == after.branch and (after.branch or before.commit == after.commit):
        if not (new.at and new.branch) or place(repo) == new:
            return
        # git logs nothing for a ref that stays where it is.
        repo.git.run("symbolic-ref", "HEAD", new.branch)
    if after.branch:
        repo.git.run("symbolic-ref", "-m", reason, "HEAD", after.branch)
    else:
        if new.at:
            reason += f"{_VISIT}{new.branch}" + (f" from {new.left}" if new.left else "")
        elif not old.branch:
            reason = "stacktool: rewrite"
        options = ("--no-deref", "--create-reflog")
        repo.git.run("update-ref", "-m", reason, *options, "HEAD", after.commit)


def set_head_for_hooks(repo: Repository, old: Position, new: Position) -> None:
    """Move `HEAD` for as long as hooks run. Neither `git switch -` nor `place` counts that move."""
    after = new.for_git
    if after == old.for_git:
        return
    if after.branch:
        repo.git.run("symbolic-ref", "-m", _FOR_HOOKS, "HEAD", after.branch)
    else:
        repo.git.run("update-ref", "-m", _FOR_HOOKS, "--no-deref", "HEAD", after.commit)


def point(repo: Repository, here: Position, there: Position, tip: str | None, reason: str) -> None:
    """Move the branch of `there` from `tip` to its new commit, and then `HEAD` from `here`."""
    if there.branch:
        set_ref(repo, there.branch, tip, there.commit, reason)
    set_head(repo, here, there)


def keep(repo: Repository, name: str, commits: Iterable[str], trees: Iterable[str] = ()) -> None:
    """Protect these commits and trees from `git gc`, under the ref `refs/stacktool/NAME`.

    Whatever that ref protected before is let go.
    """
    objects, ref, wanted = repo.objects, f"refs/stacktool/{name}", set(commits)
    # A parent that has gone would make the whole repository corrupt.
    parents = [*sorted(wanted - objects.missing(wanted)), *map(objects.scratch, sorted(set(trees)))]
    holder = objects.scratch(objects.tree(parents[0]), *parents) if parents else None
    force_ref(repo, ref, holder)


def force_ref(repo: Repository, ref: str, sha: str | None) -> None:
    """Set one of stacktool's own refs, whatever its old value. None deletes it."""
    repo.git.run("update-ref", *([ref, sha] if sha else ["-d", ref]))


def _is_here(repo: Repository, folder: str) -> bool:
    """Return whether a folder that `git worktree list` names is the worktree that we run in."""
    # For a submodule, git names its directory in place of its working tree.
    return (repo.root / folder).resolve() in (repo.root, repo.git_dir.resolve())


class BranchPast(Value, frozen=True):
    """What a branch's reflog says of it.

    A rename takes the reflog along, and a deletion ends it.
    """

    names: set[str]
    """The branch's present full name, and those that it had before."""
    commits: set[str]
    is_whole: bool
    """Whether the reflog still reaches back to the branch's creation."""


def branch_pasts(repo: Repository) -> dict[str, BranchPast]:
    """Return the former names and commits of each branch that has a reflog, by its full name."""
    options = ("--no-show-signature", "--format=%gD %H %gs", "--branches")
    entries: dict[str, list[tuple[str, str]]] = {}
    for line in repo.git.attempt("log", "-g", *options, "--").stdout.split("\n")[:-1]:
        selector, sha, reason = line.split(" ", 2)
        name = selector.rpartition("@{")[0].removeprefix("refs/heads/")
        entries.setdefault(f"refs/heads/{name}", []).append((sha, reason))
    return {
        ref: BranchPast(
            {ref, *(reason.split(" ")[2] for _, reason in log if reason.startswith(_RENAMED))},
            {sha for sha, _ in log},
            is_whole=log[-1][1].startswith(CREATED),
        )
        for ref, log in entries.items()
    }
