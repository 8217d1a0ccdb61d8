"""One landing in progress: the patches that it pinned, and its latest reading of the stack."""

from collections.abc import Iterable, Iterator, Sequence
from shlex import quote

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.protocol import Query
from stacktool.landing.checks import needs_trunk
from stacktool.landing.gating import judge
from stacktool.landing.result import Cleanup, LandingChange, LandingStatus, LandResult
from stacktool.landing.stacking import followers, registered
from stacktool.policy.facts import GateOptions
from stacktool.policy.landing_plan import (
    DEFERRED,
    LandOptions,
    LandPlan,
    plan_landing,
    route_for,
    stop_for,
)
from stacktool.policy.routes import Route, TrunkFacts, needs_bypass
from stacktool.policy.verdicts import Verdict
from stacktool.read.remote import read_remote_stack
from stacktool.read.trunk import ambiguous_trunk_error, check_base
from stacktool.stack.commits import short
from stacktool.stack.landed_message import landing_text
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import pauses


class Landing:
    def __init__(self, context: Context, number: int, options: LandOptions, stack: Stack) -> None:
        self.context, self.number, self.options = context, number, options
        self._look_again = f"Look at what changed, and run `{options.command}` again."
        self.stack = stack
        _check_trunk(self.stack, number, options.trunk)
        self.first = self.stack
        """The reading that the patches were pinned from."""
        self.pins = {change.number: change for change in options.pins or self.stack.path}
        self.verdicts: dict[int, Verdict] = {}
        self._pauses: Iterator[float] | None = None
        self._followers = followers(context, self.stack)
        self._trunk_note = _about_trunk(context, self.stack, number)
        self.native = registered(context, self.stack)
        self.plan = self.replan()
        context.admit(self.stack.pulls)
        if self.native and self.plan.method == "push":
            raise Refused(
                f"#{number} is in a native stack, which cannot land by a push",
                rerun=f"Run `{options.command} --method merge`.",
            )

    @property
    def route(self) -> Route:
        """The plan's, onto trunk as it is now."""
        route = self.plan.route
        return replace(route, trunk=replace(route.trunk, tip=self.stack.trunk_tip))

    def assume_strict(self) -> None:
        """Classic protection tells a non-admin that checks are strict only by refusing a merge."""
        route = self.plan.route
        trunk = replace(route.trunk, rules=replace(route.trunk.rules, strict=True))
        self.plan = replace(self.plan, route=replace(route, trunk=trunk))

    def refresh(self) -> None:
        stack = self._read(self.stack.known, self.stack.trunk)
        if stack.trunk != self.stack.trunk:
            raise Refused(
                f"#{self.number} was moved from {self.stack.trunk} to {stack.trunk} "
                "while it was being landed",
                rerun=self._look_again,
            )
        for change in stack.known.values():
            if change.pull.is_open and change.number not in self.context.scope:
                self.context.progress.notice(
                    f"#{change.number} has joined the stack meanwhile, and will be kept up to date."
                )
        self.context.admit(stack.pulls)
        self.stack = stack

    def replan(self) -> LandPlan:
        """Gate every change that is still to land."""
        stack, changes = self.stack, self.stack.unlanded
        for change in changes:
            self.check_pin(change)
        route = plan_route(self.context, stack, changes, self.options)
        verdicts = judge(self.context, stack, changes, self._gate_options(route))
        self.plan = plan_landing(changes, verdicts, route, self.options, stack.rest)
        self.verdicts |= self.plan.verdicts
        self._planned = stack
        return self.plan

    def obstacle(self) -> StacktoolError | None:
        """What keeps the plan from starting."""
        plan = self.plan
        if not plan.obstacles:
            return None
        has_prefix = plan.obstacles[0][0] is not plan.changes[0]
        return stop_for(plan.obstacles, self.options.command, prefix_passes=has_prefix)

    def clear_the_way(self) -> None:
        """Return once the plan, made from the latest reading, has no obstacles."""
        while True:
            if self._planned is not self.stack:
                self.replan()
            stop = self.obstacle()
            if not stop:
                return
            if not isinstance(stop, NotYet):
                raise stop
            self.wait(stop)

    def gate(self, change: Submitted) -> Verdict:
        self.verdicts |= judge(self.context, self.stack, [change], self._gate_options(self.route))
        return self.verdicts[change.number]

    def _gate_options(self, route: Route) -> GateOptions:
        return replace(self.options.gate, pushes=route.method == "push", in_batch=False)

    def check_pin(self, change: Submitted) -> None:
        """A restack, ours or anyone's, keeps the patch. Any other push stops the landing.

        So does an edit of the title or description, if its author has no write access.
        """
        pin, project = self.pins.get(change.number), self.stack.view.project
        if not (pin and self.context.repo.objects.same_patch(pin.patch, change.patch)):
            was = f"was {short(pin.head)}" if pin else "was not in the stack"
            raise Refused(
                f"#{change.number} changed while it was being landed",
                details=[f"Its head {was}, and is now {short(change.head)}."],
                rerun=self._look_again,
            )
        is_edited = landing_text(pin, project) != landing_text(change, project)
        if is_edited and not can_write(self.context.forge.permission(change.pull.author)):
            raise Refused(
                f"the title or description of #{change.number} changed while it was being landed",
                details=[f"Its author, {change.pull.author}, has no write access."],
                rerun=self._look_again,
            )

    def check_turn(self, change: Submitted) -> None:
        """Its patch may be the same although the stack was reordered, or left it behind."""
        self.check_pin(change)
        if [one.number for one in self.stack.unlanded[:1]] != [change.number]:
            raise Refused(
                f"#{change.number} lost its place in the stack while it was being landed",
                rerun=self._look_again,
            )

    def wait(self, stop: StacktoolError) -> None:
        """Pause and read again, or raise `stop` if the caller will not wait any longer."""
        if not self.options.wait:
            raise stop
        self._pauses = self._pauses or pauses(self.options.timeout, longest=15)
        pause = next(self._pauses, None)
        if pause is None:
            raise NotYet(
                f"the time is up, and {stop.message}", details=stop.details, rerun=stop.hint
            )
        planned = self.plan.changes
        landed = sum(bool(self.stack.known[change.number].landed) for change in planned)
        so_far = f"{landed} of {len(planned)} landed. " if landed else ""
        self.context.progress.wait(pause, so_far + (" ".join(stop.details[:2]) or stop.message))
        self.refresh()

    def result(self, cleanup: Cleanup | None = None) -> LandResult:
        """Without a `cleanup`, it names the other pull requests that the plan may write to."""
        scope, known = self.context.scope, self.stack.known.values()
        planned = {change.number for change in known if change.pull.is_open}
        others = scope.written & self.stack.known.keys() if cleanup else planned
        cleanup = cleanup or Cleanup()
        changes: list[LandingChange] = []
        for first in self.first.path:
            change = self.stack.known.get(first.number, first)
            verdict = self.verdicts.get(change.number, Verdict())
            if change.landed:
                notes = tuple(note for note in verdict.notes if note != DEFERRED)
                verdict = replace(verdict, reasons=(), notes=notes)
            changes.append(
                LandingChange(
                    number=change.number,
                    url=change.pull.url,
                    title=change.pull.title,
                    status=self._status(first, change, changes[-1].status if changes else None),
                    head=change.head,
                    commit=change.landed,
                    approvers=verdict.approvers,
                    checks=verdict.checks,
                    reasons=verdict.reasons,
                    notes=(*verdict.notes, *self._side_effects(change, cleanup)),
                    excused=verdict.excused,
                    loses_approvals=self.plan.dismissals.get(change.number, False),
                )
            )
        return LandResult(
            trunk=self.stack.trunk,
            method=self.plan.method,
            why=self.plan.route.why,
            style=self.plan.route.style,
            rechecked=() if self.options.gate.ignore_checks else self.plan.rechecked,
            changes=tuple(changes),
            restacked=cleanup.restacked,
            stranded=cleanup.stranded,
            deleted=cleanup.deleted,
            others=tuple(sorted(others.difference(change.number for change in changes))),
        )

    def _side_effects(self, change: Submitted, cleanup: Cleanup) -> Iterator[str]:
        if change.number in cleanup.partly:
            yield "its latest edits did not land"
        if self._trunk_note and change.number == self.number:
            yield self._trunk_note
        if self.plan.method != "push" and (numbers := self._followers.get(change.number)):
            names = ", ".join(f"#{number}" for number in numbers)
            yield f"the merge deletes its branch, which retargets {names}"

    def _status(
        self, first: Submitted, change: Submitted, below: LandingStatus | None
    ) -> LandingStatus:
        verdict = self.verdicts.get(change.number, Verdict())
        if change.landed:
            return "already-landed" if first.landed else "landed"
        if change.pull.queued:
            return "queued"
        if not verdict.passes:
            return "blocked" if verdict.refused else "waiting"
        return "held" if below in ("blocked", "held") else "ready"

    def _read(self, also: Iterable[int], trunk: str | None) -> Stack:
        return read_remote_stack(self.context, self.number, also=also, trunk=trunk, verdicts=True)


def plan_route(
    context: Context, stack: Stack, changes: Sequence[Submitted], options: LandOptions
) -> Route:
    """The route for these changes, which knows the head branches that it cannot push to."""
    trunk = _trunk_for(context, stack, options)
    if not options.gate.ignore_checks and all(change.layout == "isolated" for change in changes):
        trunk = replace(trunk, has_own_ci=needs_trunk(context, stack, changes, trunk.policy))
    route = route_for(changes, trunk, options)
    pushed = (c.pull for c in changes if c.pull.is_open and route.may_push_to(c))
    reasons = {pull.number: context.scope.why_not_pushable(pull, stack.pulls) for pull in pushed}
    return replace(route, unpushable={number: why for number, why in reasons.items() if why})


def _trunk_for(context: Context, stack: Stack, options: LandOptions) -> TrunkFacts:
    policy = read_policy(context, stack.trunk_tip)
    context.memory.seen.branch_prefix = policy.submit.branch_prefix
    trunk = TrunkFacts(
        name=stack.trunk,
        tip=stack.trunk_tip,
        project=stack.view.project,
        rules=stack.view.rules,
        policy=policy.land,
        viewer=stack.view.viewer,
        signs=context.repo.objects.signs,
    )
    if not needs_bypass(trunk, options.method):
        return trunk
    query = Query(trunk=stack.trunk, verdicts=True, bypass=True)
    return replace(trunk, bypass=context.forge.read(query).bypass)


def _check_trunk(stack: Stack, number: int, base: str | None) -> None:
    check_base(base, stack.trunk, stack.known[number].pull)
    if stack.ambiguous_trunk:
        raise ambiguous_trunk_error(stack.ambiguous_trunk, f"stacktool land {number}", stack.trunk)


def _about_trunk(context: Context, stack: Stack, number: int) -> str | None:
    """A branch that has a pull request of its own may not be the trunk that it is taken for."""
    if stack.is_for_default_branch or stack.view.rules.protects:
        return None
    pull = pull_from(stack.trunk, context.forge.read(Query(heads=frozenset({stack.trunk}))).pulls)
    if pull and pull.is_open:
        return f"it joins {pull.author}'s open pull request #{pull.number}, from {stack.trunk}"
    if pull and pull.state == "merged" and pull.head_sha == stack.trunk_tip:
        return (
            f"#{pull.number} has already merged {stack.trunk} into {pull.base}, so this does not "
            f"reach it, as it would with `stacktool land {number} --base {quote(pull.base)}`"
        )
    return None
