"""`status`: the stack as it stands, and what to do next.

It takes no lock, so that watching a stack never holds up a submit.
"""

from collections.abc import Callable, Iterator, Sequence

from stacktool.commands.status.advice import DryRuns, advise
from stacktool.commands.status.result import (
    NextStep,
    StackStatus,
    StatusResult,
    describe_all,
)
from stacktool.commands.status.sides import with_sides
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.read.local import read_local_stack, read_local_stacks
from stacktool.read.offline import numbers_in
from stacktool.read.pairing import with_commits
from stacktool.read.remote import read_open_stacks, read_remote_stack
from stacktool.read.versions import read_versions
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest
from stacktool.stack.rewrites import Position, branch_name
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import ending, read_pending, required_top, stack_top
from stacktool.workspace.push_target import list_own_slots, remembered_prefix
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import watching


def status(context: Context, number: int | None = None, *, every: bool = False) -> StatusResult:
    """Of `every` open stack of the user's, of the one that has `number`, or else of `HEAD`'s."""
    context.progress.step("Reading the stack")
    context = replace(context, discussion="who")
    if every:
        stacks = _of_all(context)
    elif number:
        stack = read_remote_stack(context, number, verdicts=True)
        stacks = [_of_remote(context, with_commits(context, stack, stack_top(context.repo)))]
    else:
        stacks = [_of_head(context)]
    context.memory.offer()
    return StatusResult(tuple(stacks))


def watch(
    context: Context, shown: StatusResult, read: Callable[[], StatusResult]
) -> Iterator[StatusResult]:
    """`shown`, and then each new state, until no change is open."""
    return watching(context, shown, read, lambda last: last.has_open_changes)


def _open_stacks(context: Context) -> list[Stack]:
    seen, prefix = context.memory.seen, remembered_prefix(context)
    stacks = read_open_stacks(context, prefix) if prefix else []
    # The token or the policy may have changed since the prefix was remembered.
    if stacks:
        seen.branch_prefix = read_policy(context, stacks[0].trunk_tip).submit.branch_prefix
    else:
        list_own_slots(context)
    actual = remembered_prefix(context)
    return read_open_stacks(context, actual) if actual and actual != prefix else stacks


def _of_head(context: Context) -> StackStatus:
    repo, top = context.repo, required_top(context.repo)
    here = replace(heads.place(repo), commit=top)
    versions = read_versions(repo, context.memory, here)
    others = versions.sharing(versions.current)
    also = [number for ref in others for number in numbers_in(versions.stacks[ref].local)]
    stack = read_local_stack(context, top, also=also, verdicts=True)
    status = _of_branch(context, stack, branch_name(here.branch))
    if versions.catch_up(versions.current) and not _unfinished(repo):
        step = NextStep(
            "stacktool restack", "to get onto the current version of what this stands on"
        )
        status = replace(status, next=step)
    return with_sides(context, status, stack, versions, here)


def _of_all(context: Context) -> list[StackStatus]:
    here = heads.place(context.repo) if context.repo.resolve("HEAD") else Position(None, "")
    local = read_branches(context.repo, context.memory, own=here.branch).stacks
    tips = {ref: stack.tip or "" for ref, stack in local.items()}
    here = replace(here, branch=context.repo.frontend.branch_at(here, tips))
    # The branch that is checked out comes first, and then the longer ones.
    refs = sorted(local, key=lambda ref: (ref != here.branch, -len(local[ref].local)))
    found: list[StackStatus] = []
    for stack in _open_stacks(context):
        ref = next((ref for ref in refs if stack.top in numbers_in(local[ref].local)), None)
        stack = with_commits(context, stack, local[ref].tip if ref else stack_top(context.repo))
        name = branch_name(ref) or _branch_of(context, stack.path[-1].pull)
        found.append(_of_remote(context, stack, name, is_away=ref not in (None, here.branch)))
    commits = filter(None, (change.commit for status in found for change in status.changes))
    shown = {context.repo.objects.commit(sha).fingerprint for sha in commits}
    rest = []
    for ref in refs:
        if new := {c.commit.fingerprint for c in local[ref].local if not c.link.number} - shown:
            rest.append(ref)
            shown |= new
    unshown = {ref: local[ref] for ref in rest}
    stacks = read_local_stacks(context, unshown, verdicts=True)[0] if rest else {}
    for ref, stack in stacks.items():
        found.append(_of_branch(context, stack, branch_name(ref), is_away=ref != here.branch))
    return found


def _branch_of(context: Context, pull: PullRequest) -> str | None:
    """The local branch of an ordinary pull request."""
    head = branches_of(pull).head_here
    return head if head and context.repo.resolve(f"refs/heads/{head}") else None


def _of_branch(
    context: Context, stack: Stack, name: str | None, *, is_away: bool = False
) -> StackStatus:
    own = [change.remote for change in stack.local if change.remote]
    above = (stack.change(c.number) for c in stack.above(own[-1:]) if c not in own)
    shown = [*stack.local, *above]
    return _status_of(context, stack, shown, stack.merge_base, name, is_local=True, is_away=is_away)


def _of_remote(
    context: Context, stack: Stack, name: str | None = None, *, is_away: bool = False
) -> StackStatus:
    remote = [*stack.path, *stack.above(stack.path[-1:])]
    lowest = next((change for change in remote if not change.landed), None)
    merge_base = (lowest and stack.graph.merge_base_with_trunk(lowest.head)) or stack.trunk_tip
    shown = [stack.change(change.number) for change in remote]
    if name and any(change.local for change in shown):
        # Each commit that was never submitted goes above the one that it stands on.
        for below, change in zip([None, *stack.local], stack.local, strict=False):
            if not change.link.number and (below is None or below in shown):
                shown.insert(shown.index(below) + 1 if below else 0, change)
    return _status_of(context, stack, shown, merge_base, name, is_away=is_away)


def _status_of(
    context: Context,
    stack: Stack,
    shown: Sequence[Change],
    merge_base: str,
    name: str | None,
    *,
    is_local: bool = False,
    is_away: bool = False,
) -> StackStatus:
    """A stack `is_away` if its branch is not the one that is checked out."""
    changes, verdicts = describe_all(context, stack, shown)
    # What a plan remarks on belongs to the command that carries it out.
    quiet = replace(context, progress=Silent())
    plans = DryRuns(quiet, stack, verdicts, is_local, name if is_away else None)
    behind = len(context.repo.history.between([merge_base], [stack.trunk_tip]))
    step = _unfinished(context.repo) or advise(changes, plans)
    return StackStatus(stack.trunk, behind, changes, step, name)


def _unfinished(repo: Repository) -> NextStep | None:
    if pending := read_pending(repo):
        command = pending.plan.command
        if not pending.stop or repo.current_branch():
            return NextStep(ending(command, "abort"), "to put back what it had set aside")
        return NextStep(ending(command, "continue"), "once the conflicts are resolved")
    if name := Worktree(repo).operation():
        return NextStep(f"git {name} --continue", f"to finish the {name} that is in progress")
    if repo.is_detached and (here := heads.place(repo)).left:
        return NextStep("stacktool restack", f"to put the rest of {here.name} on top of HEAD")
    return None
