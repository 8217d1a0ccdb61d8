"""The other local branches that stand on the commits of a rewrite."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.read.versions import DETACHED, Versions
from stacktool.rewrite.building import build_whole, restacked
from stacktool.rewrite.undo_log import read_undo_log
from stacktool.stack.commits import short
from stacktool.stack.model import Change, Stack
from stacktool.stack.rewrites import (
    BranchMove,
    Build,
    Position,
    Rewrite,
    branch_name,
    handed_over,
    in_place,
    successors,
)
from stacktool.state_files import Damaged
from stacktool.values import Value, field, replace
from stacktool.workspace.memory import Memory


class Followed(Value):
    """The other branches that follow a rewrite, and notes on those that stay."""

    moves: dict[str, BranchMove] = field(default_factory=dict)
    rewritten: dict[str, str] = field(default_factory=dict)
    """The new commit for each commit that the moved branches had of their own."""
    notes: list[str] = field(default_factory=list)

    def rebuild(self, repo: Repository, plan: Rewrite, *, dry_run: bool) -> str | None:
        """Build the plan of another branch and record its move. Return its new tip.

        If that branch is in use or would conflict, add a note and return None.
        """
        assert plan.branch
        name = plan.start.name
        if obstacle := heads.OtherWorktrees(repo).why_not_free(plan.branch):
            self.notes.append(f"{name} stays on the old commits: {obstacle}.")
            return None
        build = build_whole(repo.objects, plan, Silent(), dry_run=dry_run)
        if build.conflicts:
            self.notes.append(
                f"{name} stays on the old commits: it conflicts in {', '.join(build.conflicts)}. "
                "Switch to it, and run `stacktool restack`."
            )
            return None
        self.moves[plan.branch] = self.moves.get(plan.branch, (plan.start.commit,))[0], build.tip
        self.rewritten |= successors(plan, build)
        return build.tip


def moved_onto(repo: Repository, start: Position, onto: str, own: tuple[Change, ...]) -> Rewrite:
    """Return the plan that rebases the changes `own` of the branch at `start` onto a commit."""
    return in_place("restack", start, onto, [restacked(repo.objects, change) for change in own])


def follow(
    repo: Repository, memory: Memory, plan: Rewrite, build: Build, *, dry_run: bool
) -> Followed:
    """Work out which other branches move with a rewrite, and build their new commits.

    Branches that stand on the rewritten commits follow only if the plan asks for that. Otherwise
    the notes name them.
    """
    heirs = successors(plan, build)
    olds = {old for step in plan.steps for old in step.olds if heirs.get(old) != old}
    tips = repo.branches() if plan.others else {}
    found = Followed({ref: m for ref, m in plan.others.items() if tips.get(ref) == m[0]})
    stacks = _standing_on(
        repo, memory, olds, but={plan.branch, *plan.others, *handed_over(plan, build)}
    )
    if plan.is_switch or not (plan.update_refs or plan.restacks_others):
        found.notes += _left_behind(repo, plan, stacks, olds)
        return found
    if not plan.update_refs:
        copies = {ref: stack for ref, stack in stacks.items() if is_copy(repo, ref, stack, olds)}
        found.notes += _left_behind(repo, plan, copies, olds)
        stacks = {ref: stack for ref, stack in stacks.items() if ref not in copies}
    order = [plan.onto, *build.line]
    for ref, stack in stacks.items():
        shared = max(at for at, commit in enumerate(stack.commits, 1) if commit.sha in olds)
        # After a reorder, only the topmost successor has all that the branch stood on.
        below = (heirs[c.sha] for c in stack.commits[:shared] if c.sha in heirs)
        onto = max(below, key=order.index, default=plan.onto)
        moved = moved_onto(repo, Position(ref, stack.tip or ""), onto, stack.local[shared:])
        found.rebuild(repo, moved, dry_run=dry_run)
    return found


def is_copy(repo: Repository, ref: str, stack: Stack, shared: Collection[str]) -> bool:
    """Return whether a branch has no work of its own on top of the `shared` commits, like a backup.

    A branch that marks where another one was before stacktool rewrote it counts as a copy too.
    """
    with suppress(Damaged):
        entries = read_undo_log(repo).entries
        rewritten = (e.before for e in entries if e.before.branch == e.after.branch != ref)
        shared = {*shared, *(before.commit for before in rewritten)}
    return stack.tip in shared


def staying(names: Iterable[str]) -> list[str]:
    """Return the note that names the branches which `restack` takes for backups, if any."""
    if not (listed := ", ".join(names)):
        return []
    return [
        f"These branches have no work of their own on top, and stay as they are: {listed}. "
        "`stacktool restack --update-refs` moves them."
    ]


def _left_behind(
    repo: Repository, plan: Rewrite, stacks: Mapping[str, Stack], olds: set[str]
) -> Iterator[str]:
    """Yield notes on the branches that stay on rewritten commits, each with the way to move it.

    A branch that still has a dropped commit needs `drop`, since `restack` would take that commit
    for the branch's own. One that was moved needs git, as `drop` would close its pull request.
    """
    dropped = {step.source for step in plan.steps if step.action == "dropped"}
    sent = {step.source for step in plan.steps if step.to}
    movable: list[str] = []
    copies: list[str] = []
    worktrees = heads.OtherWorktrees(repo)
    for ref, stack in stacks.items():
        name, top = branch_name(ref) or "", [c for c in stack.commits if c.sha in olds][-1]
        if top.sha in dropped:
            command = f"stacktool drop {short(top.sha)}"
            yield f'{name} still has "{top.title}". On that branch, `{command}` takes it out too.'
        elif gone := next((c for c in stack.commits if c.sha in sent), None):
            command = f"git rebase --onto {short(gone.parents[0])} {short(gone.sha)}"
            yield f'{name} still has "{gone.title}". On that branch, `{command}` takes it out too.'
        elif obstacle := worktrees.why_not_free(ref):
            yield f"{name} stays on the old commits: {obstacle}. Run `stacktool restack` there."
        else:
            (copies if is_copy(repo, ref, stack, olds) else movable).append(name)
    yield from staying(copies)
    if names := ", ".join(movable):
        yield f"These branches stay on the old commits: {names}. `stacktool restack` moves them."


def with_resolutions(plan: Rewrite, versions: Versions) -> Rewrite:
    """Return a sync's plan, changed to reuse the conflict resolutions of other branches.

    Where another branch has rebased a shared change onto a newer trunk, its version is used.
    """
    ref, repo = plan.branch or DETACHED, versions.repo
    own = versions.stacks.get(ref)
    if not own or own.merge_base == plan.onto:
        return plan
    newer = {
        change.commit.sha: version
        for change, leader, version in versions.newer(ref)
        if not repo.history.is_ancestor(versions.stacks[leader].merge_base, own.merge_base)
    }
    steps = (
        replace(restacked(repo.objects, version), is_local=False, replaces=(step.source,))
        if step.action == "rebased" and (version := newer.get(step.source))
        else step
        for step in plan.steps
    )
    return replace(plan, steps=tuple(steps))


def with_dependents(
    repo: Repository, memory: Memory, relinked: Mapping[str, str], current: str | None
) -> dict[str, str]:
    """Extend a map of commits that got new trailers by the commits of other branches on top.

    Trailers change no file, so those commits only need new parents. `current` is the branch that
    was submitted.
    """
    rewritten = dict(relinked)
    for stack in _standing_on(repo, memory, set(relinked), but={current}).values():
        for commit in (commit for commit in stack.commits if commit.sha not in rewritten):
            if parent := rewritten.get(commit.parents[0]):
                rewritten[commit.sha] = repo.objects.rewrite(commit, parents=[parent])
    return rewritten


def _standing_on(
    repo: Repository, memory: Memory, shas: set[str], but: set[str | None]
) -> dict[str, Stack]:
    """Return the stack of each local branch, outside `but`, that has any of these commits."""
    lowest = (sha for sha in shas if shas.isdisjoint(repo.objects.commit(sha).parents))
    tips = repo.branches(containing=lowest) if shas else {}
    tips = {ref: tip for ref, tip in tips.items() if ref not in but}
    stacks = read_branches(repo, memory, tips).stacks if tips else {}
    return {ref: s for ref, s in stacks.items() if any(c.sha in shas for c in s.commits)}
