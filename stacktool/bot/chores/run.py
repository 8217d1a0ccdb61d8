"""The chores' part of a tick: find the pull requests that have changed, and visit their stacks.

The chores' own writes look like news too. So a tick surveys and visits again until nothing is new,
and leaves the next one nothing to do. Its work is bounded, and what is left stays due.
"""

from collections.abc import Mapping
from typing import Any

from stacktool import clock
from stacktool.bot.chores.budget import Done, Problem, Shift, Spent
from stacktool.bot.chores.per_stack import Visit
from stacktool.bot.chores.state import Note, load_ledger, save_ledger
from stacktool.bot.session import Session
from stacktool.errors import StacktoolError
from stacktool.forge.chores_connect import chores_forge
from stacktool.policy.codeowners import CODEOWNERS_PATHS
from stacktool.policy.config import POLICY_PATH
from stacktool.policy.labeler import LABELER_PATH
from stacktool.policy.merge_rules import MERGE_RULES_PATH
from stacktool.policy.verdicts import counted
from stacktool.read.remote import read_remote_stack
from stacktool.values import Value

VISITS_A_TICK = 40
_ROUNDS = 5
_MOST_PROBLEMS = 10
"""So many point to the token or the host, and not to a pull request."""
_RETRY_AFTER = 3600
_SETTINGS = (POLICY_PATH, LABELER_PATH, MERGE_RULES_PATH, *CODEOWNERS_PATHS)


class ChoresOutcome(Value, frozen=True):
    saved: dict[str, Any]
    done: tuple[Done, ...] = ()
    problems: tuple[Problem, ...] = ()


def do_chores(
    session: Session, saved: Mapping[str, Any], *, dry_run: bool = False
) -> ChoresOutcome:
    forge = chores_forge(session.context.forge)
    if forge is None:
        session.context.progress.notice("The chores do not work with this forge, and are skipped.")
        return ChoresOutcome(dict(saved))
    shift = Shift(session, forge, load_ledger(saved), dry_run)
    try:
        _work(shift)
    except Spent:
        pass
    except StacktoolError as error:
        shift.complain(None, error)
    if left := len(shift.ledger.due(clock.now())):
        session.context.progress.notice(
            f"The chores of {counted(left, 'pull request')} are left for later ticks."
        )
    return ChoresOutcome(
        saved=dict(saved) if dry_run else save_ledger(shift.ledger),
        done=tuple(shift.done),
        problems=tuple(dict.fromkeys(shift.problems)),
    )


def _work(shift: Shift) -> None:
    ledger = shift.ledger
    watched, visits = ledger.watched(), 0
    for _ in range(1 if shift.dry_run else _ROUNDS):
        commits = ledger.watched_commits()
        survey = shift.forge.survey(
            since=ledger.since, pulls=watched, commits=commits, files=_SETTINGS
        )
        if survey.files != ledger.settings:
            shift.read_settings_again()
        stale = shift.session.policy.bot.stale
        ledger.take_in(survey, clock.now(), stale.days if stale else None)
        watched = []
        for number in ledger.due(clock.now()):
            if visits == VISITS_A_TICK or len(shift.problems) >= _MOST_PROBLEMS:
                return
            if number in watched:
                continue
            if _may_need_chores(shift, ledger.notes[number]):
                visits += 1
                watched += _visit(shift, number)
            else:
                ledger.notes[number].due, ledger.notes[number].wake = False, None
        if not watched:
            return


def _may_need_chores(shift: Shift, note: Note) -> bool:
    policy = shift.session.policy.bot
    if (policy.report and (note.checks or note.head)) or (policy.retry and note.checks == "failed"):
        return True
    return bool(policy.reviewers or policy.cc or policy.stale or shift.label_rules)


def _visit(shift: Shift, number: int) -> list[int]:
    """Tend the stack of that pull request, and return the numbers in it."""
    if not shift.can_write:
        raise Spent
    context, known, problems = shift.session.context, shift.ledger.notes, len(shift.problems)
    context.progress.step(f"Tending #{number}")
    notes = {number: known[number]}
    try:
        stack = read_remote_stack(context, number, verdicts=True)
        tended = {
            change.number: known.setdefault(change.number, Note(digest="", updated=0.0))
            for change in (*stack.changes, *stack.above)
            if change.pull.is_open and not change.landed
        }
        notes |= tended
        if number not in tended:
            known[number].wake = None
        if tended:
            Visit(shift, stack, tended).tend()
    except Spent:
        for note in notes.values():
            note.due = True
        raise
    except StacktoolError as error:
        shift.complain(number, error)
    except Exception as error:  # Anybody can open a pull request, and none may stop the others.
        shift.problems.append(Problem(number, f"stacktool failed on it: {error!r}"))
    for note in notes.values():
        note.due = False
        if any(problem.number for problem in shift.problems[problems:]):
            note.wake = clock.now() + _RETRY_AFTER
    return list(notes)
