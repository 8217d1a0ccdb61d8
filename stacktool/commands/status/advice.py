"""Chooses the one command that `status` advises next.

First the clone and the forge are brought in step, and then the stack is worked on from the bottom.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile

from stacktool.commands.checkout import CheckoutOptions, plan_checkout
from stacktool.commands.pull import plan_pull
from stacktool.commands.status.result import ChangeStatus, NextStep
from stacktool.commands.sync import SyncOptions, plan_sync
from stacktool.errors import Refused, StacktoolError, UsageError
from stacktool.git import heads
from stacktool.landing.state import plan_route
from stacktool.landing.unsubmitted import check_no_edits
from stacktool.policy.landing_plan import LandOptions, plan_landing
from stacktool.policy.verdicts import Verdict, listing
from stacktool.read.landed import has_late_edits, holds
from stacktool.read.local import read_local_stack
from stacktool.read.purged import TrunkPast
from stacktool.read.remote import read_remote_stack
from stacktool.stack.commits import short
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.stack.rewrites import Position
from stacktool.submit.inputs import SubmitOptions
from stacktool.submit.refusals import drop_command
from stacktool.submit.run import has_work
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy

WATCH = "stacktool status --watch"


@dataclass
class DryRuns:
    """Tries a step on the plan of the command that would take it, before `status` names it.

    Each method returns the step itself, or else the one that the command's refusal would name.
    """

    context: Context
    stack: Stack
    verdicts: Mapping[int, Verdict]
    is_local: bool
    """Whether `stack` was read from the local commits, and not from a pull request."""
    worktrees: heads.OtherWorktrees
    away: str | None = None
    """The branch that holds the stack, if that is not checked out."""

    def switch(self, why: str) -> NextStep | None:
        """Return the step that checks out the stack's branch, or None if it is checked out."""
        if not self.away:
            return None
        return NextStep(self.worktrees.command_to_reach(self.away), why)

    def submit(self, why: str, *, ready: bool = False) -> NextStep | None:
        """Return the step to submit, the way out if that is refused, or None if it has no work."""
        if self.away:
            return self.switch(why)
        wanted = SubmitOptions(draft=False if ready else None)
        try:
            is_needed = has_work(self.context, wanted)
        except (Refused, UsageError) as refusal:
            return self._way_out(refusal)
        step = NextStep("stacktool submit --ready" if ready else "stacktool submit", why)
        return step if is_needed else None

    def sync(self, why: str, *, then_submit: bool = False) -> NextStep:
        """Return the step to sync, or the way out if that would be refused."""
        if step := self.switch(why):
            return step
        context, stack = self.context, self._local_stack
        plan = partial(plan_sync, context, self._start, stack, SyncOptions(), TrunkPast(context))
        command = "stacktool sync --submit" if then_submit else "stacktool sync"
        return self._unless_refused(NextStep(command, why), plan)

    def pull(self, why: str) -> NextStep:
        """Return the step to pull, or the way out if that would be refused."""
        if step := self.switch(why):
            return step
        plan = partial(plan_pull, self.context, self._start, self._local_stack)
        return self._unless_refused(NextStep("stacktool pull", why), plan)

    def checkout(self, number: int, why: str) -> NextStep:
        """Return the step to check out `number`, or the way out if that would be refused."""

        def plan() -> None:
            remote = read_remote_stack(self.context, number)
            plan_checkout(self.context, self._start, remote, CheckoutOptions())

        return self._unless_refused(NextStep(f"stacktool checkout {number}", why), plan)

    def unsubmitted_edit(self, top: int) -> NextStep | None:
        """Return the step that `land` would ask for if a branch has edited what it would land."""
        try:
            check_no_edits(self.context, self.stack, self.stack.path_to(self.stack.known[top]))
        except Refused as refusal:
            return _step_named_by(refusal)
        return None

    def landing_obstacle(self, top: int) -> str | None:
        """Return why this user cannot land up to `top` although the gate passes it, or None."""
        changes = self.stack.unlanded
        changes = changes[: [change.number for change in changes].index(top) + 1]
        options, above = LandOptions(), self.stack.above(changes[-1:])
        try:
            route = plan_route(self.context, self.stack, changes, options)
            plan = plan_landing(changes, self.verdicts, route, options, above)
        except Refused as refusal:
            return f"{refusal.message}. {refusal.hint}"
        stops = (
            f"#{c.number} cannot land. {r.text} {r.remedy}"
            for c, r in plan.obstacles
            if not r.waits
        )
        return next(stops, None)

    @cached_property
    def _local_stack(self) -> Stack:
        """The stack of the commits that are checked out."""
        return self.stack if self.is_local else read_local_stack(self.context, self._start.commit)

    @cached_property
    def _start(self) -> Position:
        """Where the user stands in the clone."""
        return heads.place(self.context.repo)

    def _unless_refused(self, step: NextStep, plan: Callable[[], object]) -> NextStep:
        """Return `step` if calling `plan` succeeds, or else the step that its refusal names."""
        try:
            plan()
        except (Refused, UsageError) as refusal:
            return _step_named_by(refusal)
        return step

    def _way_out(self, refusal: StacktoolError) -> NextStep:
        """Return the step that a refusal names. A `sync` or a `pull` is tried in its turn."""
        step = _step_named_by(refusal)
        further = {"stacktool sync": self.sync, "stacktool pull": self.pull}.get(step.command)
        return further(step.why) if further else step


def _step_named_by(refusal: StacktoolError) -> NextStep:
    """Return the command that a refusal advises as a step, or else the step to watch and wait."""
    if refusal.command:
        return NextStep(refusal.command, f"since {refusal.message}")
    return NextStep(WATCH, f"while {refusal.message}. {refusal.hint}")


_NEEDS_AN_EDIT = ("changes-requested", "check-failed")
_NEEDS_A_REBASE = ("conflict", "untrusted-base")


def advise(changes: Sequence[ChangeStatus], plans: DryRuns) -> NextStep | None:
    """Return the most urgent next step for a stack with these changes, or None if there is none."""
    if not changes:
        return NextStep("stacktool submit", "once you have committed something")
    by_number = {change.number: change for change in changes}
    unlanded = [by_number[c.number] for c in plans.stack.unlanded if c.number in by_number]
    local = [change for change in changes if change.commit]
    return (
        _step_to_catch_up(local, plans)
        or _step_to_close(unlanded, plans)
        or _step_to_answer(unlanded, plans)
        or _step_to_land(unlanded, plans)
        or _step_to_save_late_edits(plans)
    )


def _step_to_close(unlanded: Sequence[ChangeStatus], plans: DryRuns) -> NextStep | None:
    """Return the step to abandon a pull request whose commit was dropped, if one is still open."""
    decided = plans.context.memory.decided
    for change in reversed(unlanded):
        if change.is_open and not change.commit and decided[change.number or 0].ending:
            return NextStep(f"stacktool abandon {change.number}", "to close what you have dropped")
    return None


def _step_to_save_late_edits(plans: DryRuns) -> NextStep | None:
    """Return the step that rescues edits which were pushed too late to land, if there are any."""
    objects, stack = plans.context.repo.objects, plans.stack
    change = next((c for c in stack.path if c.pull.is_open and has_late_edits(objects, c)), None)
    if not change:
        return None
    abandon = f"stacktool abandon {change.number}"
    if holds(objects, stack.trunk_tip, change.patch):
        return NextStep(abandon, f"since {stack.trunk} has those edits by now")
    return NextStep(
        f"stacktool cherry-pick {change.number}",
        f"to get the edits that did not land; `{abandon}` then closes it",
    )


def _step_to_catch_up(local: Sequence[ChangeStatus], plans: DryRuns) -> NextStep | None:
    """Return the sync, drop, pull or submit that brings clone and forge in step, if one is due."""
    if landed := [change for change in local if change.state == "landed"]:
        return plans.sync(f"to drop {_names(landed)}, now on trunk")
    for change in (change for change in local if change.state == "closed"):
        sha = change.commit or ""
        if plans.stack.known[change.number or 0].pull.state == "closed":
            keep = f"reopen it, or run `stacktool unlink {short(sha)}`"
            why = f"to drop the closed #{change.number}"
            return plans.switch(why) or NextStep(drop_command(sha), f"{why}; or {keep}")
    if foreign := [
        c for c in local if c.is_open and c.local in ("edited-elsewhere", "edited-both")
    ]:
        return plans.pull(f"to fold in the edits to {_names(foreign)}")
    if any(c.state == "closed" or c.local in ("new", "edited-here", "rebased-here") for c in local):
        return plans.submit("to show reviewers what you have")
    return None


def _step_to_answer(unlanded: Sequence[ChangeStatus], plans: DryRuns) -> NextStep | None:
    """Return the step to read the threads that wait for the user's answer, if there are any.

    A question further up does not hold back a bottom change that is ready to land.
    """
    asked = [change for change in unlanded if change.unanswered_threads]
    if not asked or (unlanded[0].state == "ready" and asked[0] is not unlanded[0]):
        return None
    which = "" if asked[0].commit and not plans.away else f" {asked[0].number}"
    return NextStep(f"stacktool comments{which}", f"to answer the threads on {_names(asked)}")


def _step_to_land(unlanded: Sequence[ChangeStatus], plans: DryRuns) -> NextStep | None:
    """Return the step that lands the bottom changes, waits for them or unblocks them.

    None if no change is open.
    """
    if not any(change.is_open for change in unlanded):
        return None
    stack, bottom = plans.stack, unlanded[0]
    if doubt := stack.ambiguous_trunk:
        other = f"to land #{doubt.lower.number} too" if doubt.lower.is_open else "if it is not"
        return NextStep(
            f"stacktool land {unlanded[-1].number} --base BRANCH",
            f"with {doubt.lower.head} if that is a trunk, or with {stack.trunk} {other}",
        )
    if bottom.queue and bottom.state != "blocked":
        return NextStep("stacktool queue --watch", f"while #{bottom.number} is in the bot's queue")
    if bottom.state == "queued":
        return NextStep(WATCH, f"while #{bottom.number} is in the merge queue")
    if bottom.ejection and bottom.state != "blocked":
        return _step_after_ejection(bottom, plans)
    sound = list(takewhile(lambda change: not change.ejection, unlanded))
    ready = list(takewhile(lambda change: change.state == "ready", sound))
    soon = list(takewhile(lambda change: change.state in ("ready", "waiting"), sound))
    if not soon:
        return _step_to_unblock(unlanded, plans)
    if not can_write(stack.view.project.permission):
        return NextStep(WATCH, f"until a maintainer lands #{bottom.number}")
    top = (ready or soon)[-1].number or 0
    if step := plans.unsubmitted_edit(top):
        return step
    policy = read_policy(plans.context, stack.trunk_tip)
    if policy.land.via == "bot" or policy.bot.queue == "batch":
        flag = "" if policy.land.via == "bot" else " --bot"
        return NextStep(
            f"stacktool land {top}{flag}", f"to have the bot land {_names(ready or soon)}"
        )
    if obstacle := plans.landing_obstacle(top):
        return NextStep(WATCH, f"while {obstacle}")
    if ready:
        return NextStep(f"stacktool land {top}", f"to land {_names(ready)}")
    is_frozen = any(reason.kind == "freeze" for reason in bottom.reasons)
    when = "the freeze ends" if is_frozen else "the checks pass"
    return NextStep(f"stacktool land {top} --wait", f"to land {_names(soon)} when {when}")


def _step_after_ejection(change: ChangeStatus, plans: DryRuns) -> NextStep:
    """Return the step towards fixing a change that failed in the bot's queue."""
    stack, name = plans.stack, f"#{change.number}"
    submitted = stack.known[change.number or 0]
    if not (submitted.branches.takes_submits and _is_mine(submitted, plans)):
        return NextStep(WATCH, f"until {change.author} pushes a fix to {name}")
    if not change.commit:
        return plans.checkout(submitted.number, f"to fix {name}")
    if stack.merge_base != stack.trunk_tip:
        return plans.sync(f"to fix {name} on top of {stack.trunk}, where it fails")
    amend = NextStep(f"stacktool amend {short(change.commit)}", f"with a fix for {name}")
    return plans.switch(f"to fix {name}") or amend


def _is_mine(change: Submitted, plans: DryRuns) -> bool:
    """Return whether the change is the user's own, or one that they have adopted."""
    is_adopted = plans.context.memory.decided[change.number].adopted
    return is_adopted or change.branches.belongs_to(plans.stack.view.viewer)


def _step_to_unblock(unlanded: Sequence[ChangeStatus], plans: DryRuns) -> NextStep:
    """Return the step for the lowest open change, which is blocked: mend it, or wait."""
    change = next(change for change in unlanded if change.is_open)
    kinds = {reason.kind for reason in change.reasons}
    if (closed := unlanded[0]) is not change and "untrusted-base" not in kinds:
        return NextStep(f"stacktool abandon {closed.number}", f"to go on without #{closed.number}")
    name = f"#{change.number}"
    if hidden := next((reason for reason in change.reasons if reason.is_about_access), None):
        return NextStep("stacktool doctor", f"since {name} cannot be judged. {hidden.text}")
    if change.answered:
        kinds.discard("changes-requested")
    submitted = plans.stack.known[change.number or 0]
    slot = submitted.branches.takes_submits
    is_mine = _is_mine(submitted, plans)
    if slot and not change.commit and kinds & {"draft", *_NEEDS_A_REBASE, *_NEEDS_AN_EDIT}:
        return plans.checkout(change.number or 0, f"to work on {name}")
    # Nobody else's pull request is mended by this user's `submit`.
    if slot and is_mine and (step := _step_to_mend(change, kinds, plans)):
        return step
    if slot and not is_mine and kinds & {*_NEEDS_A_REBASE}:
        return NextStep(WATCH, f"until {change.author} rebases {name}, with `sync --submit`")
    if change.answered:
        who = listing(change.changes_requested_by)
        return NextStep(WATCH, f"while {name} waits for {who} to look again")
    if change.review_requested_from and kinds & {"approvals", "code-owners", "merge-rule"}:
        return NextStep(WATCH, f"while {name} waits for {listing(change.review_requested_from)}")
    return NextStep(WATCH, f"while {name} is blocked. {change.reasons[0].remedy}")


def _step_to_mend(change: ChangeStatus, kinds: Set[str], plans: DryRuns) -> NextStep | None:
    """Return how the user can mend their own change, given the `kinds` of reason against it.

    None if no command of theirs would.
    """
    name = f"#{change.number}"
    if not change.commit:
        abandon = NextStep(f"stacktool abandon {change.number}", "since nothing is left of it")
        return abandon if "empty" in kinds else None
    if kinds & {"empty", *_NEEDS_A_REBASE}:
        return plans.sync(f"to rebase {name}", then_submit=True)
    failures = {check.kind for check in change.failing_checks if not check.excuse}
    if failures == {"broken-on-trunk"} and "changes-requested" not in kinds:
        return plans.sync(f"once trunk passes what fails in {name}", then_submit=True)
    if kinds & {*_NEEDS_AN_EDIT}:
        amend = NextStep(f"stacktool amend {short(change.commit)}", f"with a fix for {name}")
        return plans.switch(f"to fix {name}") or amend
    if "draft" in kinds:
        return plans.submit(f"when {name} is ready for review", ready=True)
    is_unasked = not (change.answered or change.review_requested_from)
    if "approvals" in kinds and is_unasked and can_write(plans.stack.view.project.permission):
        why = f"to get {name} approved"
        dismissed = plans.stack.known[change.number or 0].pull.discussion.dismissed_reviewers()
        flag = "--rerequest" if dismissed else "--reviewer LOGIN"
        return plans.switch(why) or NextStep(f"stacktool submit {flag}", why)
    return None


def _names(changes: Sequence[ChangeStatus]) -> str:
    """Return the changes' numbers as words for a sentence, such as `#1 and #2`."""
    return listing([f"#{change.number}" for change in changes], limit=4)
