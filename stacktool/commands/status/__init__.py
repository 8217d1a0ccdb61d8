"""`status`: the stack as it stands, and what to do next.

It takes no lock, so that watching a stack never holds up a submit.
"""

from collections.abc import Callable, Iterator, Sequence

from stacktool.commands.status.advice import DryRuns, advise
from stacktool.commands.status.auto_landing import auto_status, step_with_auto
from stacktool.commands.status.last_seen import note_sightings
from stacktool.commands.status.result import (
    ChangeStatus,
    NextStep,
    StackReport,
    StatusResult,
    describe_tree,
)
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.read.local import read_local_stack, read_local_stacks
from stacktool.read.offline import numbers_in
from stacktool.read.pairing import each_with_commits, with_commits, with_sides
from stacktool.read.remote import read_open_stacks, read_remote_stack
from stacktool.read.versions import Versions, read_versions
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest
from stacktool.stack.rewrites import Position, branch_name
from stacktool.stack.tree import Tree
from stacktool.values import Value, replace
from stacktool.workspace.auto_landings import auto_landings
from stacktool.workspace.bot_state import PAUSE_BRANCH, STATE_BRANCH
from stacktool.workspace.context import Context
from stacktool.workspace.pending import ending, read_pending, required_top, stack_top
from stacktool.workspace.push_target import list_own_slots, remembered_prefix
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import watching

_STALE = "{} is based on an older version of the change below. `stacktool restack` moves it."


class _Clone(Value, frozen=True):
    """What the reports of one status share about the clone, read once for all of them."""

    here: Position
    step_to_finish: NextStep | None
    worktrees: heads.OtherWorktrees


def status(context: Context, number: int | None = None, *, every: bool = False) -> StatusResult:
    """Report on `every` open stack of the user's, on the one with `number`, or else on `HEAD`'s.

    What it saw is kept in the clone, for an offline status to show.
    """
    context.progress.step("Reading the stack")
    context = replace(context, discussion="who")
    repo = context.repo
    here = heads.place(repo) if repo.resolve("HEAD") else Position(None, "")
    clone = _Clone(here, _step_to_finish(repo, here), heads.OtherWorktrees(repo))
    if every:
        stacks = _report_on_all(context, clone)
    elif number:
        stack = read_remote_stack(context, number, verdicts=True)
        stacks = [_report_on_pulls(context, clone, with_commits(context, stack, stack_top(repo)))]
    else:
        stacks = [_report_on_head(context, clone)]
    context.memory.offer()
    note_sightings(context.repo, (change for report in stacks for change in report.tree.nodes))
    return StatusResult.of(stacks)


def watch(
    context: Context, shown: StatusResult, read: Callable[[], StatusResult]
) -> Iterator[StatusResult]:
    """Yield `shown`, and then each new status that `read` returns, until no change is open."""

    def glance(last: StatusResult) -> object:
        """Return what changes when the status may have, in the clone or on the forge."""
        numbers = {c.number for report in last.reports for c in report.tree.nodes if c.number}
        branches = {STATE_BRANCH, PAUSE_BRANCH, *(report.trunk for report in last.reports)}
        local = context.repo.branches(), context.repo.resolve("HEAD"), auto_landings(context)
        return local, context.forge.glance(numbers, branches)

    return watching(context, shown, read, lambda last: last.has_open_changes, glance)


def _open_stacks(context: Context) -> list[Stack]:
    """Read all the user's open stacks, finding out their login and branch prefix if need be."""
    seen, prefix = context.memory.seen, remembered_prefix(context)
    stacks = read_open_stacks(context, prefix) if prefix else []
    # The token or the policy may have changed since the prefix was remembered.
    if stacks:
        seen.branch_prefix = read_policy(context, stacks[0].trunk_tip).submit.branch_prefix
    else:
        list_own_slots(context)
    actual = remembered_prefix(context)
    return read_open_stacks(context, actual) if actual and actual != prefix else stacks


def _report_on_head(context: Context, clone: _Clone) -> StackReport:
    """Report on the stack that is checked out, with all that forks from it."""
    repo, top = context.repo, required_top(context.repo)
    here = replace(clone.here, commit=top)
    versions = read_versions(repo, context.memory, here)
    others = {ref: versions.stacks[ref] for ref in versions.sharing(versions.current)}
    also = [number for other in others.values() for number in numbers_in(other.local)]
    stack = read_local_stack(context, top, also=also, verdicts=True)
    tips = {branch_name(ref) or ref: other.tip for ref, other in others.items()}
    stack = with_sides(context, replace(stack, branch=branch_name(here.branch)), tips)
    report = _report(context, clone, stack, stack.tree)
    if versions.catch_up(versions.current) and not clone.step_to_finish:
        why = "to rebase onto the current version of the change below"
        report = replace(report, next=NextStep("stacktool restack", why))
    changes = [_with_position(repo, change, here) for change in report.tree.nodes]
    if stack.local and stack.branch:
        changes[len(stack.local) - 1] = _marked(changes[len(stack.local) - 1], branch=stack.branch)
    tree = _with_side_marks(report.tree.with_nodes(changes), versions, [*others])
    return replace(report, tree=tree)


def _with_position(repo: Repository, change: ChangeStatus, here: Position) -> ChangeStatus:
    """Return `change`, marked if the user stands on it, or stood there before committing more."""
    if here.left and change.commit == here.left:
        label = repo.objects.commit(here.head).label
        change = _marked(change, note=f"You checked this out, and HEAD has since moved to {label}.")
    return replace(change, is_here=bool(here.at) and change.commit == here.at)


def _with_side_marks(
    tree: Tree[ChangeStatus], versions: Versions, refs: Sequence[str]
) -> Tree[ChangeStatus]:
    """Name each other branch at its top, and add a note where it stands on an outdated commit.

    `refs` are the full names of the branches whose ways follow the main line in `tree`.
    """
    changes = list(tree.nodes)
    for ref, way in zip(refs, tree.ways[1:], strict=False):
        if not way.places:
            continue
        changes[way.places[-1]] = _marked(changes[way.places[-1]], branch=way.branch)
        if (move := versions.catch_up(ref)) and move.own:
            lowest = way.places[-min(len(move.own), len(way.places))]
            changes[lowest] = _marked(changes[lowest], note=_STALE.format(way.branch))
    return tree.with_nodes(changes)


def _marked(change: ChangeStatus, *, branch: str | None = None, note: str = "") -> ChangeStatus:
    """Return `change` with one more branch that ends at it, or with one more note."""
    branches = (*change.branches, branch) if branch else change.branches
    return replace(change, branches=branches, notes=(*change.notes, note) if note else change.notes)


def _report_on_all(context: Context, clone: _Clone) -> list[StackReport]:
    """Report on each open stack of the user's, and on each branch with further commits."""
    local = read_branches(context.repo, context.memory, own=clone.here.branch).stacks
    tips = {ref: stack.tip or "" for ref, stack in local.items()}
    current, top = context.repo.frontend.branch_at(clone.here, tips), stack_top(context.repo)
    # The branch that is checked out comes first, and then the longer ones.
    refs = sorted(local, key=lambda ref: (ref != current, -len(local[ref].local)))
    holders = {number: ref for ref in reversed(refs) for number in numbers_in(local[ref].local)}
    remote = _open_stacks(context)
    homes = [holders.get(stack.top or 0) for stack in remote]
    remote = each_with_commits(context, remote, [tips[ref] if ref else top for ref in homes])
    _count_behind(context, [(stack.trunk_tip, _remote_base(stack)) for stack in remote])
    found: list[StackReport] = []
    for ref, stack in zip(homes, remote, strict=True):
        named = replace(stack, branch=branch_name(ref) or _branch_of(context, stack.path[-1].pull))
        found.append(_report_on_pulls(context, clone, named, is_away=ref not in (None, current)))
    commits = filter(None, (change.commit for status in found for change in status.changes))
    shown = {context.repo.objects.commit(sha).fingerprint for sha in commits}
    rest = []
    for ref in refs:
        if new := {c.commit.fingerprint for c in local[ref].local if not c.link.number} - shown:
            rest.append(ref)
            shown |= new
    unshown = {ref: local[ref] for ref in rest}
    stacks = read_local_stacks(context, unshown, verdicts=True)[0] if rest else {}
    _count_behind(context, [(stack.trunk_tip, stack.merge_base) for stack in stacks.values()])
    for ref, stack in stacks.items():
        named = replace(stack, branch=branch_name(ref))
        found.append(_report(context, clone, named, named.line_of_commits, is_away=ref != current))
    return found


def _count_behind(context: Context, pairs: Sequence[tuple[str, str]]) -> None:
    """Count for all these pairs of trunk's tip and a base at once, so `_report` need not."""
    for tip in {tip for tip, _ in pairs}:
        context.repo.history.behind(tip, (base for other, base in pairs if other == tip))


def _branch_of(context: Context, pull: PullRequest) -> str | None:
    """Return the local branch with the same name as a pull request's head, if there is one."""
    head = branches_of(pull).head_here
    return head if head and context.repo.resolve(f"refs/heads/{head}") else None


def _report_on_pulls(
    context: Context, clone: _Clone, stack: Stack, *, is_away: bool = False
) -> StackReport:
    """Report on a stack that was named by a pull request, in the order that the forge has."""
    tree, base = stack.line_of_pulls, _remote_base(stack)
    return _report(context, clone, stack, tree, remote_base=base, is_away=is_away)


def _remote_base(stack: Stack) -> str:
    """Return the commit at which the stack's pull requests leave trunk."""
    unlanded = (c.remote for c in stack.line_of_pulls.nodes if c.remote and not c.remote.landed)
    lowest = next(unlanded, None)
    return (lowest and stack.graph.merge_base_with_trunk(lowest.head)) or stack.trunk_tip


def _report(
    context: Context,
    clone: _Clone,
    stack: Stack,
    tree: Tree[Change],
    *,
    remote_base: str | None = None,
    is_away: bool = False,
) -> StackReport:
    """Describe each change in `tree`, and work out the next step for its main line.

    `remote_base` is where the stack leaves trunk, if it was read from a pull request and not from
    local commits. A stack `is_away` if its branch is not the one that is checked out.
    """
    described, verdicts = describe_tree(context, stack, tree)
    # The plans are only tried, so their notices are not shown.
    quiet = replace(context, progress=Silent())
    away, base = stack.branch if is_away else None, remote_base or stack.merge_base
    plans = DryRuns(quiet, stack, verdicts, not remote_base, clone.worktrees, away)
    behind = context.repo.history.behind(stack.trunk_tip, [base])[base]
    step = clone.step_to_finish or advise(described.along(tree.ways[0]), plans)
    auto = auto_status(context, described.nodes)
    return StackReport(stack.trunk, behind, described, step_with_auto(step, auto), auto)


def _step_to_finish(repo: Repository, here: Position) -> NextStep | None:
    """Return the step that ends a stopped rewrite or git operation, if one is in progress."""
    if pending := read_pending(repo):
        command = pending.plan.command
        if not pending.stop or repo.current_branch():
            return NextStep(ending(command, "abort"), "to restore your uncommitted edits")
        return NextStep(ending(command, "continue"), "once the conflicts are resolved")
    if name := Worktree(repo).operation():
        return NextStep(f"git {name} --continue", f"to finish the {name} that is in progress")
    if here.left:
        return NextStep("stacktool restack", f"to put the rest of {here.name} on top of HEAD")
    return None
