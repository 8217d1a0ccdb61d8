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
from stacktool.read.pairing import with_commits, with_sides
from stacktool.read.remote import read_open_stacks, read_remote_stack
from stacktool.read.versions import Versions, read_versions
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest
from stacktool.stack.rewrites import Position, branch_name
from stacktool.stack.tree import Tree
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import ending, read_pending, required_top, stack_top
from stacktool.workspace.push_target import list_own_slots, remembered_prefix
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import watching

_STALE = "{} is based on an older version of the change below. `stacktool restack` moves it."


def status(context: Context, number: int | None = None, *, every: bool = False) -> StatusResult:
    """Report on `every` open stack of the user's, on the one with `number`, or else on `HEAD`'s.

    What it saw is kept in the clone, for an offline status to show.
    """
    context.progress.step("Reading the stack")
    context = replace(context, discussion="who")
    if every:
        stacks = _report_on_all(context)
    elif number:
        stack = read_remote_stack(context, number, verdicts=True)
        stacks = [_report_on_pulls(context, with_commits(context, stack, stack_top(context.repo)))]
    else:
        stacks = [_report_on_head(context)]
    context.memory.offer()
    note_sightings(context.repo, (change for report in stacks for change in report.tree.nodes))
    return StatusResult.of(stacks)


def watch(
    context: Context, shown: StatusResult, read: Callable[[], StatusResult]
) -> Iterator[StatusResult]:
    """Yield `shown`, and then each new status that `read` returns, until no change is open."""
    return watching(context, shown, read, lambda last: last.has_open_changes)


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


def _report_on_head(context: Context) -> StackReport:
    """Report on the stack that is checked out, with all that forks from it."""
    repo, top = context.repo, required_top(context.repo)
    here = replace(heads.place(repo), commit=top)
    versions = read_versions(repo, context.memory, here)
    others = {ref: versions.stacks[ref] for ref in versions.sharing(versions.current)}
    also = [number for other in others.values() for number in numbers_in(other.local)]
    stack = read_local_stack(context, top, also=also, verdicts=True)
    tips = {branch_name(ref) or ref: other.tip for ref, other in others.items()}
    stack = with_sides(context, replace(stack, branch=branch_name(here.branch)), tips)
    report = _report(context, stack, stack.tree)
    if versions.catch_up(versions.current) and not _step_to_finish(repo):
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


def _report_on_all(context: Context) -> list[StackReport]:
    """Report on each open stack of the user's, and on each branch with further commits."""
    here = heads.place(context.repo) if context.repo.resolve("HEAD") else Position(None, "")
    local = read_branches(context.repo, context.memory, own=here.branch).stacks
    tips = {ref: stack.tip or "" for ref, stack in local.items()}
    here = replace(here, branch=context.repo.frontend.branch_at(here, tips))
    # The branch that is checked out comes first, and then the longer ones.
    refs = sorted(local, key=lambda ref: (ref != here.branch, -len(local[ref].local)))
    found: list[StackReport] = []
    for stack in _open_stacks(context):
        ref = next((ref for ref in refs if stack.top in numbers_in(local[ref].local)), None)
        stack = with_commits(context, stack, local[ref].tip if ref else stack_top(context.repo))
        name = branch_name(ref) or _branch_of(context, stack.path[-1].pull)
        is_away = ref not in (None, here.branch)
        found.append(_report_on_pulls(context, replace(stack, branch=name), is_away=is_away))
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
        named = replace(stack, branch=branch_name(ref))
        found.append(_report(context, named, named.line_of_commits, is_away=ref != here.branch))
    return found


def _branch_of(context: Context, pull: PullRequest) -> str | None:
    """Return the local branch with the same name as a pull request's head, if there is one."""
    head = branches_of(pull).head_here
    return head if head and context.repo.resolve(f"refs/heads/{head}") else None


def _report_on_pulls(context: Context, stack: Stack, *, is_away: bool = False) -> StackReport:
    """Report on a stack that was named by a pull request, in the order that the forge has."""
    tree = stack.line_of_pulls
    unlanded = (c.remote for c in tree.nodes if c.remote and not c.remote.landed)
    lowest = next(unlanded, None)
    merge_base = (lowest and stack.graph.merge_base_with_trunk(lowest.head)) or stack.trunk_tip
    return _report(context, stack, tree, remote_base=merge_base, is_away=is_away)


def _report(
    context: Context,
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
    plans = DryRuns(quiet, stack, verdicts, not remote_base, stack.branch if is_away else None)
    behind = context.repo.history.between([remote_base or stack.merge_base], [stack.trunk_tip])
    step = _step_to_finish(context.repo) or advise(described.along(tree.ways[0]), plans)
    auto = auto_status(context, described.nodes)
    return StackReport(stack.trunk, len(behind), described, step_with_auto(step, auto), auto)


def _step_to_finish(repo: Repository) -> NextStep | None:
    """Return the step that ends a stopped rewrite or git operation, if one is in progress."""
    if pending := read_pending(repo):
        command = pending.plan.command
        if not pending.stop or repo.current_branch():
            return NextStep(ending(command, "abort"), "to restore your uncommitted edits")
        return NextStep(ending(command, "continue"), "once the conflicts are resolved")
    if name := Worktree(repo).operation():
        return NextStep(f"git {name} --continue", f"to finish the {name} that is in progress")
    if repo.is_detached and (here := heads.place(repo)).left:
        return NextStep("stacktool restack", f"to put the rest of {here.name} on top of HEAD")
    return None
