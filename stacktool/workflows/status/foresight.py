"""Tries a step on the plan of the command that would take it, before `status` names it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from stacktool.errors import Refused, StacktoolError, UsageError
from stacktool.git import heads
from stacktool.policy.landing import LandOptions, plan_landing
from stacktool.policy.verdicts import Verdict
from stacktool.stack.rewrites import Position
from stacktool.stack.submit.plan import plan_submit
from stacktool.stack.submit.snapshot import SubmitOptions
from stacktool.workflows.context import Context
from stacktool.workflows.land.run import trunk_for
from stacktool.workflows.local.checkout import CheckoutOptions, plan_checkout
from stacktool.workflows.local.pull import plan_pull
from stacktool.workflows.local.sync import SyncOptions, plan_sync
from stacktool.workflows.local_stack import LocalStack, read_local_stack
from stacktool.workflows.remote_stack import RemoteStack, read_remote_stack
from stacktool.workflows.status.result import NextStep
from stacktool.workflows.submit import has_work
from stacktool.workflows.submit.read import read_snapshot

WATCH = "stacktool status --watch"


@dataclass
class Foresight:
    """Each method gives the step itself, or the one that its refusal would name."""

    context: Context
    stack: RemoteStack
    verdicts: Mapping[int, Verdict]
    local: LocalStack | None = None
    """`HEAD`'s stack, if it has been read."""

    def submit(self, why: str, *, ready: bool = False) -> NextStep | None:
        """None if it would write nothing."""
        wanted = SubmitOptions(draft=False if ready else None)
        try:
            plan = plan_submit(read_snapshot(self.context, wanted), wanted)
        except (Refused, UsageError) as refusal:
            return self._instead(refusal)
        step = NextStep("stacktool submit --ready" if ready else "stacktool submit", why)
        return step if has_work(self.context, plan) else None

    def sync(self, why: str, *, then_submit: bool = False) -> NextStep:
        plan = partial(plan_sync, self.context, self._start, self._local, SyncOptions())
        command = "stacktool sync --submit" if then_submit else "stacktool sync"
        return self._tried(NextStep(command, why), plan)

    def pull(self, why: str) -> NextStep:
        plan = partial(plan_pull, self.context, self._start, self._local)
        return self._tried(NextStep("stacktool pull", why), plan)

    def checkout(self, number: int, why: str) -> NextStep:
        def plan() -> None:
            remote = read_remote_stack(self.context, number)
            plan_checkout(self.context, self._start, remote, CheckoutOptions())

        return self._tried(NextStep(f"stacktool checkout {number}", why), plan)

    def landing_obstacle(self, top: int) -> str | None:
        """Why this user cannot land changes that the gate lets through."""
        changes = self.stack.unlanded
        changes = changes[: [change.number for change in changes].index(top) + 1]
        options, above = LandOptions(), self.stack.standing_on([top])
        try:
            trunk = trunk_for(self.context, self.stack, options)
            plan = plan_landing(changes, self.verdicts, trunk, options, above)
        except Refused as refusal:
            return f"{refusal.message}. {refusal.hint}"
        stops = (
            f"#{c.number} cannot land. {r.text} {r.remedy}"
            for c, r in plan.obstacles
            if not r.waits
        )
        return next(stops, None)

    @cached_property
    def _local(self) -> LocalStack:
        return self.local or read_local_stack(self.context)

    @cached_property
    def _start(self) -> Position:
        return heads.position(self.context.repo)

    def _tried(self, step: NextStep, plan: Callable[[], object]) -> NextStep:
        try:
            plan()
        except (Refused, UsageError) as refusal:
            return _named_by(refusal)
        return step

    def _instead(self, refusal: StacktoolError) -> NextStep:
        step = _named_by(refusal)
        further = {"stacktool sync": self.sync, "stacktool pull": self.pull}.get(step.command)
        return further(step.why) if further else step


def _named_by(refusal: StacktoolError) -> NextStep:
    if refusal.command:
        return NextStep(refusal.command, f"since {refusal.message}")
    return NextStep(WATCH, f"while {refusal.message}. {refusal.hint}")
