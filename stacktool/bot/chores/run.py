"""The chores' part of a tick: find the pull requests that have changed, and visit their stacks.

The chores' own writes look like news too. So a tick surveys and visits again until nothing is new,
and leaves the next one nothing to do. Its work is bounded, and what is left stays due.
"""

from typing import Any

from stacktool import clock
from stacktool.bot.chores.budget import Budget, BudgetSpent, Done, Problem
from stacktool.bot.chores.per_stack import StackChores
from stacktool.bot.chores.state import TrackedPull, load_chore_state, save_chore_state
from stacktool.bot.tick import Tick
from stacktool.errors import StacktoolError
from stacktool.policy.codeowners import CODEOWNERS_PATHS
from stacktool.policy.config import LABELER_PATH, POLICY_PATH
from stacktool.policy.merge_rules import MERGE_RULES_PATH
from stacktool.policy.verdicts import counted
from stacktool.read.remote import read_remote_stack
from stacktool.values import Value

STACKS_A_TICK = 40
_ROUNDS = 5
_MAX_PROBLEMS = 10
"""After this many problems the chores stop, since the token or the host must be at fault."""
_RETRY_AFTER = 3600
_SETTINGS = (POLICY_PATH, LABELER_PATH, MERGE_RULES_PATH, *CODEOWNERS_PATHS)


class ChoresOutcome(Value, frozen=True):
    """What the chores of one tick did. `saved` is their state, to be stored with the bot's."""

    saved: dict[str, Any]
    done: tuple[Done, ...] = ()
    problems: tuple[Problem, ...] = ()


def do_chores(tick: Tick, *, dry_run: bool = False) -> ChoresOutcome:
    """Do the chores of the changed pull requests, within the limits on writes.

    A `StacktoolError` is returned as a problem, and not raised.
    """
    session, bot = tick.session, tick.state
    asked_again = {number for request in bot.queue for number in request.pins}
    ejections = {one.number: one for one in bot.ejections if one.number not in asked_again}
    state = load_chore_state(bot.chores)
    state.take_in_ejections(ejections.keys())
    budget = Budget(session, session.context.forge.chores, state, ejections, dry_run)
    try:
        _work(budget)
    except BudgetSpent:
        pass
    except StacktoolError as error:
        budget.record_problem(None, error)
    if left := len(budget.state.due(clock.now())):
        session.context.progress.notice(
            f"The chores of {counted(left, 'pull request')} will be done in later runs."
        )
    return ChoresOutcome(
        saved=bot.chores if dry_run else save_chore_state(budget.state),
        done=tuple(budget.done),
        problems=tuple(dict.fromkeys(budget.problems)),
    )


def _work(budget: Budget) -> None:
    """Survey the forge and do the chores that are due, until done or at a limit."""
    state = budget.state
    watched, stacks_done = state.watched(), 0
    for _ in range(1 if budget.dry_run else _ROUNDS):
        commits = state.watched_commits()
        survey = budget.forge.survey(
            since=state.since, pulls=watched, commits=commits, files=_SETTINGS
        )
        if survey.files != state.settings:
            budget.read_settings_again()
        stale = budget.session.policy.bot.stale
        state.take_in(survey, clock.now(), stale.days if stale else None)
        watched = []
        for number in state.due(clock.now()):
            if stacks_done == STACKS_A_TICK or len(budget.problems) >= _MAX_PROBLEMS:
                return
            if number in watched:
                continue
            if _may_need_chores(budget, state.notes[number]):
                stacks_done += 1
                watched += _do_stack(budget, number)
            else:
                state.notes[number].due, state.notes[number].wake = False, None
        if not watched:
            return


def _may_need_chores(budget: Budget, note: TrackedPull) -> bool:
    """Return whether the policy has any chore that could apply to this pull request."""
    policy = budget.session.policy.bot
    if (policy.report and (note.checks or note.head)) or (policy.retry and note.checks == "failed"):
        return True
    return bool(policy.reviewers or policy.cc or policy.stale or budget.label_rules)


def _do_stack(budget: Budget, number: int) -> list[int]:
    """Do the chores of that pull request's stack, and return the numbers in it.

    An error is recorded as a problem, and a retry is scheduled. Only `BudgetSpent` is raised, which
    leaves the stack due.
    """
    if not budget.can_write:
        raise BudgetSpent
    context, known, problems = budget.session.context, budget.state.notes, len(budget.problems)
    context.progress.step(f"Doing the chores of #{number}")
    notes = {number: known[number]}
    try:
        stack = read_remote_stack(context, number, verdicts=True)
        covered = {
            change.number: known.setdefault(change.number, TrackedPull(digest="", updated=0.0))
            for change in (*stack.path, *stack.rest)
            if change.is_pending
        }
        notes |= covered
        if number not in covered:
            known[number].wake = None
        if covered:
            StackChores(budget, stack, covered).run()
    except BudgetSpent:
        for note in notes.values():
            note.due = True
        raise
    except StacktoolError as error:
        budget.record_problem(number, error)
    except Exception as error:  # Anybody can open a pull request, and none may stop the others.
        budget.problems.append(Problem(number, f"stacktool failed on it: {error!r}"))
    for note in notes.values():
        note.due = False
        if any(problem.number for problem in budget.problems[problems:]):
            note.wake = clock.now() + _RETRY_AFTER
    return list(notes)
