"""`status`: the stack as it stands, and what to do next.

It takes no lock, so that watching a stack never holds up a submit.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from stacktool.commands.status.advice import DryRuns, advise
from stacktool.commands.status.result import (
    ChangeStatus,
    NextStep,
    StackStatus,
    StatusResult,
    describe,
    unsubmitted,
)
from stacktool.errors import StacktoolError, UsageError
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.landing.failed_checks import triage_changes
from stacktool.landing.gating import judge
from stacktool.policy.facts import GateOptions
from stacktool.policy.verdicts import Verdict
from stacktool.progress import Silent
from stacktool.read.local import checked_out, read_local_stack
from stacktool.read.remote import RemoteStack, read_open_stacks, read_remote_stack
from stacktool.stack.commits import Commit
from stacktool.stack.model import Submitted
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import read_pending
from stacktool.workspace.push_target import list_own_slots, remembered_prefix
from stacktool.workspace.trunk_files import read_policy

WATCH_SECONDS = 10
_WATCHING = "Watching until Ctrl-C"


def status(context: Context, number: int | None = None, *, every: bool = False) -> StatusResult:
    """Of `every` open stack of the user's, of the one that has `number`, or else of `HEAD`'s."""
    context.progress.step("Reading the stack")
    if every:
        stacks = [_of_remote(context, stack) for stack in _open_stacks(context)]
    elif number:
        stacks = [_of_remote(context, read_remote_stack(context, number, verdicts=True))]
    else:
        stacks = [_of_head(context)]
    context.memory.offer()
    return StatusResult(tuple(stacks))


def watch(
    context: Context, shown: StatusResult, read: Callable[[], StatusResult]
) -> Iterator[StatusResult]:
    """`shown`, and then each new state, until no change is open."""
    yield shown
    reason = _WATCHING
    while shown.has_open_changes:
        context.progress.wait(WATCH_SECONDS, reason)
        try:
            latest, reason = read(), _WATCHING
        except UsageError:
            raise
        except StacktoolError as error:
            # A laptop that sleeps or changes networks should not end the watch.
            reason = f"Trying again: {error.message}"
            continue
        if latest != shown:
            shown = latest
            yield shown


def _open_stacks(context: Context) -> list[RemoteStack]:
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
    local = read_local_stack(context, verdicts=True)
    stack = local.remote
    own = [one.change for one in local.commits if one.change]
    above = [c for c in stack.standing_on([c.number for c in own[-1:]]) if c not in own]
    commits = {one.change.number: one.commit for one in local.commits if one.change}
    verdicts = _judge(context, stack, [*own, *above])
    described = _describe(context, stack, [*own, *above], verdicts, commits)
    changes = [
        described[one.change.number] if one.change else unsubmitted(one.commit, one.link.number)
        for one in local.commits
    ]
    changes += [described[change.number] for change in above]
    return _stack_status(DryRuns(_quiet(context), stack, verdicts, local), changes, local.base)


def _of_remote(context: Context, stack: RemoteStack) -> StackStatus:
    top = stack.changes[-1]
    shown = [*stack.changes, *stack.standing_on([top.number])]
    verdicts = _judge(context, stack, shown)
    changes = [*_describe(context, stack, shown, verdicts, checked_out(context, stack)).values()]
    lowest = next((change for change in shown if not change.landed), None)
    floor = lowest and stack.graph.floor(lowest.head)
    plans = DryRuns(_quiet(context), stack, verdicts)
    return _stack_status(plans, changes, floor or stack.trunk_tip)


def _quiet(context: Context) -> Context:
    """What a plan remarks on belongs to the command that carries it out."""
    return replace(context, progress=Silent())


def _judge(context: Context, stack: RemoteStack, shown: Sequence[Submitted]) -> dict[int, Verdict]:
    """Also of those that a landing would take along."""
    changes = {change.number: change for change in (*stack.unlanded, *shown)}
    return judge(context, stack, [*changes.values()], GateOptions())


def _describe(
    context: Context,
    stack: RemoteStack,
    changes: Sequence[Submitted],
    verdicts: Mapping[int, Verdict],
    commits: Mapping[int, Commit],
) -> dict[int, ChangeStatus]:
    failures = triage_changes(context, stack, changes, read_policy(context, stack.trunk_tip).land)
    return {
        c.number: describe(
            context, c, verdicts[c.number], failures[c.number], commits.get(c.number)
        )
        for c in changes
    }


def _stack_status(plans: DryRuns, changes: Sequence[ChangeStatus], floor: str) -> StackStatus:
    repo, stack = plans.context.repo, plans.stack
    behind = len(repo.history.between([floor], [stack.trunk_tip]))
    step = _unfinished(repo) or advise(changes, plans)
    return StackStatus(stack.trunk, behind, tuple(changes), step)


def _unfinished(repo: Repository) -> NextStep | None:
    if pending := read_pending(repo):
        command = f"stacktool {pending.plan.command}"
        if not pending.stop or repo.current_branch():
            return NextStep(f"{command} --abort", "to put back what it had set aside")
        return NextStep(f"{command} --continue", "once the conflicts are resolved")
    if name := Worktree(repo).operation():
        return NextStep(f"git {name} --continue", f"to finish the {name} that is in progress")
    return None
