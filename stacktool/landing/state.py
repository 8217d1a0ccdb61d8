"""The state of a landing in progress, and the steps that every method of landing shares.

A `Landing` is a frozen value. A step that reads or judges returns a new one. A function that takes
several steps is a generator, which yields each new state. So whatever error ends it, the caller has
the last state, from which it reports and cleans up.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from shlex import quote

from stacktool import clock
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.common import digest
from stacktool.forge.protocol import Query
from stacktool.git.transport import BranchMoved
from stacktool.landing import out_of_turn
from stacktool.landing.checks import needs_trunk
from stacktool.landing.dismissals import Approval, approvals_in
from stacktool.landing.gating import judge
from stacktool.landing.stacking import native_members, retargeted_bystanders
from stacktool.policy.backoff import Backoff
from stacktool.policy.facts import GateOptions
from stacktool.policy.landing_plan import (
    LandOptions,
    LandPlan,
    Pin,
    obstacles_error,
    plan_landing,
    route_for,
)
from stacktool.policy.merge_steps import Attempts
from stacktool.policy.routes import Route, TrunkFacts, needs_bypass
from stacktool.policy.verdicts import Verdict
from stacktool.read.remote import read_stack_again
from stacktool.read.trunk import ambiguous_trunk_error, check_base
from stacktool.stack.commits import short
from stacktool.stack.landed_message import landing_text
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.lookout import Lookout
from stacktool.workspace.trunk_files import read_policy

_LONGEST_PAUSE = 15
_MOVE_ATTEMPTS = 3


class Landing(Value, frozen=True):
    """All that a landing knows, and all that it has tried, at one moment."""

    number: int
    """The topmost pull request to land."""
    options: LandOptions
    first: Stack
    """The stack as it was read at the start. With `--only`, nothing is below its top."""
    pins: Mapping[int, Pin]
    """The only patches that may land."""
    stack: Stack
    """The stack as it was last read."""
    plan: LandPlan
    verdicts: Mapping[int, Verdict]
    """The gate's latest verdict on each change."""
    patience: Backoff
    """What is left of `--timeout`, for all the waiting together."""
    native: frozenset[int]
    """The pull requests of the native stack that is being landed, if there is one."""
    bystanders: Mapping[int, list[int]]
    """By change, the pull requests outside the stack that its merge retargets."""
    trunk_note: str | None
    """A warning that trunk has a pull request of its own."""
    approvals: frozenset[Approval]
    """Every approval that any reading has shown."""
    overtaken: tuple[int, ...]
    """The changes that `--only` lands the top past."""
    lookout: Lookout
    """Says when to read again while the landing waits."""
    focus: Collection[int] | None = None
    """The only changes that `stack` has the reviews and checks of. None if it has those of all."""
    has_all_bystanders: bool = True
    """`stack` was read with every pull request that targets one of its branches."""
    is_planned: bool = True
    """`plan` was made from `stack`, and not from an earlier reading."""
    attempts: Attempts = Attempts()
    """What a landing by merge has tried for the change whose turn it is."""

    @property
    def route(self) -> Route:
        """The planned route, with the tip that trunk has now."""
        route = self.plan.route
        return replace(route, trunk=replace(route.trunk, tip=self.stack.trunk_tip))

    @property
    def patience_left(self) -> Backoff | None:
        """The time left for waiting on checks and the merge queue. None without `--wait`."""
        return self.patience if self.options.wait else None

    def assuming_strict(self) -> "Landing":
        """Return this landing as if trunk's rules said that a head must be up to date."""
        route = self.plan.route
        trunk = replace(route.trunk, rules=replace(route.trunk.rules, strict=True))
        return replace(self, plan=replace(self.plan, route=replace(route, trunk=trunk)))

    def obstacle(self) -> StacktoolError | None:
        """Return the error that names all that keeps the plan from starting, if anything does."""
        plan = self.plan
        if not plan.obstacles:
            return None
        has_prefix = plan.obstacles[0][0] is not plan.changes[0]
        return obstacles_error(plan.obstacles, self.options.command, prefix_passes=has_prefix)

    def tired_of(self, awaited: StacktoolError) -> StacktoolError:
        """Return the error for waiting no longer. `awaited` says what has not happened yet."""
        if not self.options.wait:
            return awaited
        message = f"the timeout has passed, and {awaited.message}"
        return NotYet(message, details=awaited.details, rerun=awaited.hint)


def start_landing(context: Context, number: int, options: LandOptions, stack: Stack) -> Landing:
    """Plan the landing of `number` and all below it, and admit the stack to the scope.

    Refuses a push for a native stack, and a trunk that is in doubt.
    """
    _check_trunk(stack, number, options)
    first = out_of_turn.with_top_first(stack) if options.only else stack
    overtaken = out_of_turn.overtaken(stack) if options.only else ()
    if overtaken:
        out_of_turn.check_can_go_first(context, stack)
    pins = pin_stack(first) if options.pins is None else options.pins
    bystanders = retargeted_bystanders(context, first)
    trunk_note = _note_on_trunks_pull(context, stack, number)
    native = native_members(context, stack)
    plan = _plan(context, pins, stack, options)
    context.admit(stack.pulls)
    if native and plan.method == "push" and not overtaken:
        raise Refused(
            f"#{number} is in a native stack, which cannot land by a push",
            rerun=f"Run `{options.command} --method merge`.",
        )
    return Landing(
        number=number,
        options=options,
        first=first,
        pins=pins,
        stack=stack,
        plan=plan,
        verdicts=plan.verdicts,
        patience=Backoff(options.timeout, longest=_LONGEST_PAUSE),
        lookout=new_lookout(context),
        native=native,
        bystanders=bystanders,
        trunk_note=trunk_note,
        approvals=approvals_in(stack),
        overtaken=tuple(change.number for change in overtaken),
    )


def new_lookout(context: Context) -> Lookout:
    """Return the lookout for a wait that begins now, and that earlier work is not charged to."""
    return Lookout(context.forge, _LONGEST_PAUSE)


def pin_stack(stack: Stack) -> dict[int, Pin]:
    """Return what each change that is to land shows now, by its number."""
    project = stack.view.project
    return {c.number: Pin(*c.patch, digest(landing_text(c, project))) for c in stack.unlanded}


def read_again(context: Context, landing: Landing) -> Landing:
    """Return the landing with the whole stack as the forge has it now."""
    return _read(context, landing, None, None)


def read_for_turn(context: Context, landing: Landing, numbers: Collection[int]) -> Landing:
    """Read the stack again, with just enough to take a step for one of the changes `numbers`.

    That leaves out the reviews and checks of the others, and the bystanders on their branches. So
    a landing's cost stays in step with the length of its stack.
    """
    stack = landing.stack
    # A rebase can move a change's children too, and in a native stack all of its members.
    moved = (c for c in stack.known.values() if {c.number, c.below} & {*numbers} or landing.native)
    bases = {name for change in moved for name in (change.pull.head, *change.branches.in_slot)}
    return _read(context, landing, numbers, bases)


def read_for_cleanup(context: Context, landing: Landing, numbers: Collection[int] = ()) -> Landing:
    """Read the stack again, with enough to clean up, or to take a step for one of `numbers`.

    The clean-up needs every bystander. It needs the reviews only if its pushes can dismiss them.
    """
    return _read(
        context, landing, None if landing.stack.view.rules.ends_approvals else numbers, None
    )


def _read(
    context: Context, landing: Landing, focus: Collection[int] | None, bases: Collection[str] | None
) -> Landing:
    """Return the landing with the stack read afresh, as `read_stack_again` does it.

    Refuse if its trunk is another. Its pull requests are admitted to the scope, with a notice for
    any that has joined.
    """
    old = landing.stack
    stack = read_stack_again(context, old, landing.number, focus, bases)
    if stack.trunk != old.trunk:
        raise Refused(
            f"#{landing.number} was moved from {old.trunk} to {stack.trunk} "
            "while it was being landed",
            rerun=_look_again(landing.options),
        )
    for change in stack.known.values():
        if change.pull.is_open and change.number not in context.scope:
            context.progress.notice(
                f"#{change.number} has joined the stack meanwhile, and will be kept up to date."
            )
    context.admit(stack.pulls)
    approvals = landing.approvals | approvals_in(stack)
    return replace(
        landing,
        stack=stack,
        approvals=approvals,
        focus=focus,
        has_all_bystanders=bases is None,
        is_planned=False,
    )


def clear_the_way(context: Context, landing: Landing) -> Iterator[Landing]:
    """Plan, wait and read again until nothing is in the way, and yield each new state.

    Raises if an obstacle needs a person, or if the user will not wait any longer.
    """
    while True:
        if not landing.is_planned:
            plan = _plan(context, landing.pins, landing.stack, landing.options)
            verdicts = {**landing.verdicts, **plan.verdicts}
            landing = replace(landing, plan=plan, verdicts=verdicts, is_planned=True)
            yield landing
        if not (obstacle := landing.obstacle()):
            return
        if not isinstance(obstacle, NotYet):
            raise obstacle
        patience, now = landing.patience_left, clock.now()
        if not (seconds := patience.pause(now) if patience else None):
            raise landing.tired_of(obstacle)
        landing = read_again(context, wait_for(context, landing, obstacle, seconds))
        yield landing


def go_first(context: Context, landing: Landing) -> Iterator[Landing]:
    """For `--only`, move the change past those below it, and yield each new state.

    From then on it is an ordinary landing of that one change. If the push is refused, the pull
    requests get their old bases back.
    """
    for attempts_left in reversed(range(_MOVE_ATTEMPTS)):
        if not (landing.options.only and out_of_turn.overtaken(landing.stack)):
            break
        try:
            out_of_turn.move_first(context, landing.stack, landing.route)
        except Refused as refusal:
            out_of_turn.mend_targets(context, read_again(context, landing).stack)
            if not (isinstance(refusal, BranchMoved) and attempts_left):
                raise
            yield (latest := read_again(context, landing))
            for landing in clear_the_way(context, latest):
                yield landing
        else:
            # The move has taken any native stack apart.
            landing = replace(read_again(context, landing), native=frozenset())
            break
    yield replace(landing, options=replace(landing.options, only=False))


def wait_for(
    context: Context, landing: Landing, awaited: StacktoolError, seconds: float
) -> Landing:
    """Sleep until it is time to read again, and return the landing with less patience left.

    Meanwhile it shows what `awaited` says. `seconds` is the first pause.
    """
    stack, planned, patience = landing.stack, landing.plan.changes, landing.patience
    landed = sum(bool(stack.known[change.number].landed) for change in planned)
    so_far = f"{landed} of {len(planned)} landed. " if landed else ""
    glance = partial(context.forge.glance, [c.number for c in stack.unlanded], [stack.trunk])
    while True:
        patience = patience.after_pause(clock.now())
        context.progress.wait(seconds, so_far + (" ".join(awaited.details[:2]) or awaited.message))
        seconds = patience.pause(clock.now()) or 0
        if not seconds or landing.lookout.is_due(glance) or not _is_wanted(landing):
            return replace(landing, patience=patience)


def _is_wanted(landing: Landing) -> bool:
    """Tell whether the user still wants the rest of the planned changes to land."""
    changes = (landing.stack.known[change.number] for change in landing.plan.changes)
    try:
        landing.options.check_wanted(landing.stack, [c for c in changes if not c.landed])
    except Refused:
        return False
    return True


def judge_again(context: Context, landing: Landing, change: Submitted) -> Landing:
    """Ask the gate about one change as it is now, and return the landing with that verdict."""
    assert landing.focus is None or change.number in landing.focus, "its reviews were not read"
    options = _gate_options(landing.options, landing.route)
    verdict = judge(context, landing.stack, [change], options)
    return replace(landing, verdicts={**landing.verdicts, **verdict})


def check_turn(context: Context, landing: Landing, change: Submitted) -> None:
    """Refuse unless `change` is as it was pinned, and is the lowest that has not landed."""
    landing.options.check_wanted(landing.stack, [change])
    _check_pin(context, landing.pins, landing.stack, change, landing.options)
    if [one.number for one in landing.stack.unlanded[:1]] != [change.number]:
        raise Refused(
            f"#{change.number} lost its place in the stack while it was being landed",
            rerun=_look_again(landing.options),
        )


def _plan(
    context: Context, pins: Mapping[int, Pin], stack: Stack, options: LandOptions
) -> LandPlan:
    """Gate the changes of `stack` that are still to land, and plan their landing.

    Refuses if one of them is not as it was pinned.
    """
    changes = (out_of_turn.with_top_first(stack) if options.only else stack).unlanded
    options.check_wanted(stack, changes)
    for change in changes:
        _check_pin(context, pins, stack, change, options)
    route = plan_route(context, stack, changes, options)
    gate = _gate_options(options, route)
    if options.only and out_of_turn.overtaken(stack):
        verdicts = out_of_turn.judge_out_of_turn(context, stack, gate)
    else:
        verdicts = judge(context, stack, changes, gate)
    return plan_landing(changes, verdicts, route, options, stack.rest)


def _gate_options(options: LandOptions, route: Route) -> GateOptions:
    """Return the user's options for the gate, with whether this route pushes to trunk."""
    return replace(options.gate, pushes=route.method == "push", in_batch=False)


def _check_pin(
    context: Context, pins: Mapping[int, Pin], stack: Stack, change: Submitted, options: LandOptions
) -> None:
    """Refuse if `change` has another patch than its pin.

    A restack, ours or anyone's, keeps the patch. An edit of the title or description is refused
    too, if the pull request's author has no write access.
    """
    pin = pins.get(change.number)
    if not (pin and _has_pinned_patch(context, change, pin)):
        was = f"was {short(pin.head)}" if pin else "was not in the stack"
        raise Refused(
            f"#{change.number} changed while it was being landed",
            details=[f"Its head {was}, and is now {short(change.head)}."],
            rerun=_look_again(options),
        )
    is_edited = pin.text != digest(landing_text(change, stack.view.project))
    if is_edited and not can_write(context.forge.permission(change.pull.author)):
        raise Refused(
            f"the title or description of #{change.number} changed while it was being landed",
            details=[f"Its author, {change.pull.author}, has no write access."],
            rerun=_look_again(options),
        )


def _has_pinned_patch(context: Context, change: Submitted, pin: Pin) -> bool:
    """Tell whether a change has the pinned patch. `git gc` may have taken an old pin's commits."""
    patch = pin.base, pin.head
    if patch == change.patch:
        return True
    return context.transport.can_get(patch) and context.repo.objects.same_patch(patch, change.patch)


def _look_again(options: LandOptions) -> str:
    """Return the hint for a landing that stopped because someone changed the stack under it."""
    return f"Look at what changed, and run `{options.command}` again."


def plan_route(
    context: Context, stack: Stack, changes: Sequence[Submitted], options: LandOptions
) -> Route:
    """Choose how `changes` get to trunk, and note the head branches that must not be pushed to."""
    trunk = _read_trunk_facts(context, stack, options)
    if not options.gate.ignore_checks and all(change.layout == "isolated" for change in changes):
        trunk = replace(trunk, has_own_ci=needs_trunk(context, stack, changes, trunk.policy))
    route = route_for(changes, trunk, options)
    pushed = (c.pull for c in changes if c.pull.is_open and route.may_push_to(c))
    reasons = {pull.number: context.scope.why_not_pushable(pull, stack.pulls) for pull in pushed}
    return replace(route, unpushable={number: why for number, why in reasons.items() if why})


def _read_trunk_facts(context: Context, stack: Stack, options: LandOptions) -> TrunkFacts:
    """Gather trunk's rules and policy, and ask which rules spare the user if that matters.

    It also stores the policy's branch prefix in the clone's memory.
    """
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


def _check_trunk(stack: Stack, number: int, options: LandOptions) -> None:
    """Refuse if the stack's trunk is ambiguous, or is not the one that the user named."""
    check_base(options.trunk, stack.trunk, stack.known[number].pull)
    if stack.ambiguous_trunk:
        command = f"stacktool land {number}{options.mode_flags}"
        raise ambiguous_trunk_error(stack.ambiguous_trunk, command, stack.trunk)


def _note_on_trunks_pull(context: Context, stack: Stack, number: int) -> str | None:
    """Return a warning if the stack's trunk is itself the head of a pull request, and else None.

    Such a branch may not be the trunk that the user takes it for.
    """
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
