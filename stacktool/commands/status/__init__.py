"""`status`: the stack as it stands, and what to do next.

It takes no lock, so that watching a stack never holds up a submit.
"""

from collections.abc import Callable, Iterator, Sequence

from stacktool.commands.queue import QueueEntry, queue_entries
from stacktool.commands.status.advice import DryRuns, advise
from stacktool.commands.status.result import NextStep, StackStatus, StatusResult, describe, in_queue
from stacktool.errors import StacktoolError
from stacktool.git.repository import Repository
from stacktool.git.worktree import Worktree
from stacktool.landing.failed_checks import triage_changes
from stacktool.landing.gating import judge
from stacktool.policy.facts import GateOptions
from stacktool.progress import Silent
from stacktool.read.local import read_local_stack, with_commits
from stacktool.read.remote import read_open_stacks, read_remote_stack
from stacktool.stack.model import Change, Stack
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import read_pending, required_top, stack_top
from stacktool.workspace.push_target import list_own_slots, remembered_prefix
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import watching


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
    stack = read_local_stack(context, required_top(context.repo), verdicts=True)
    own = [change.remote for change in stack.local if change.remote]
    above = (stack.change(c.number) for c in stack.above(own[-1:]) if c not in own)
    return _status_of(context, stack, [*stack.local, *above], stack.floor, is_local=True)


def _of_remote(context: Context, stack: Stack) -> StackStatus:
    stack = with_commits(context, stack, stack_top(context.repo))
    shown = [*stack.path, *stack.above(stack.path[-1:])]
    lowest = next((change for change in shown if not change.landed), None)
    floor = (lowest and stack.graph.floor(lowest.head)) or stack.trunk_tip
    return _status_of(context, stack, [stack.change(c.number) for c in shown], floor)


def _status_of(
    context: Context, stack: Stack, shown: Sequence[Change], floor: str, *, is_local: bool = False
) -> StackStatus:
    submitted = [change.remote for change in shown if change.remote]
    # Also those that a landing would take along.
    judged = {change.number: change for change in (*stack.unlanded, *submitted)}
    verdicts = judge(context, stack, [*judged.values()], GateOptions())
    policy = read_policy(context, stack.trunk_tip)
    failures = triage_changes(context, stack, submitted, policy.land)
    queue = _bots_queue(context) if policy.has_bot and submitted else ()
    changes = tuple(in_queue(describe(context, one, verdicts, failures), queue) for one in shown)
    # What a plan remarks on belongs to the command that carries it out.
    plans = DryRuns(replace(context, progress=Silent()), stack, verdicts, is_local)
    behind = len(context.repo.history.between([floor], [stack.trunk_tip]))
    step = _unfinished(context.repo) or advise(changes, plans)
    return StackStatus(stack.trunk, behind, changes, step)


def _bots_queue(context: Context) -> Sequence[QueueEntry]:
    try:
        return queue_entries(context)
    except StacktoolError as error:
        context.progress.notice(f"The bot's queue is not shown: {error.message}.")
        return ()


def _unfinished(repo: Repository) -> NextStep | None:
    if pending := read_pending(repo):
        command = f"stacktool {pending.plan.command}"
        if not pending.stop or repo.current_branch():
            return NextStep(f"{command} --abort", "to put back what it had set aside")
        return NextStep(f"{command} --continue", "once the conflicts are resolved")
    if name := Worktree(repo).operation():
        return NextStep(f"git {name} --continue", f"to finish the {name} that is in progress")
    return None
