"""The plan of a landing: which changes go, by which method, and what stands in the way."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from stacktool.errors import Denied, NotYet, Refused, StacktoolError
from stacktool.policy.facts import GateOptions
from stacktool.policy.routes import Method, Route, TrunkFacts, choose_route
from stacktool.policy.verdicts import Reason, Verdict, counted
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.values import Value, field, replace

DEFERRED = "checks that run only for trunk start once those below it have landed"


class Unseen(Denied, Refused):
    """The landing is refused because the token may not see something that the gate needs."""


class AwaitsPeople(Refused):
    """The landing is refused only for what can come without a new patch, such as an approval."""


class Pin(Value, frozen=True):
    """What a change showed when its landing was asked for."""

    base: str
    head: str
    text: str
    """A digest of all that a landing takes from the title and the description."""


class LandOptions(Value, frozen=True):
    """The flags of `land`, and what the bot or a background process adds to them."""

    method: Method | Literal["auto"] | None = None
    """How the changes get to trunk. None leaves that to the team's policy."""
    via: Literal["self", "bot"] | None = None
    """Whether the user or the bot lands them. None leaves that to the team's policy."""
    priority: Literal["high", "normal"] | None = None
    """The priority in the bot's queue."""
    trunk: str | None = None
    wait: bool = False
    timeout: float | None = None
    """The seconds to wait, for all the waiting together. None sets no limit."""
    passing: bool = False
    """Land the changes from the bottom that are ready, and leave the rest."""
    only: bool = False
    """Land the named change past those below it."""
    auto: bool = False
    """Leave the waiting and the landing to the bot, or to a background process."""
    as_submitted: bool = False
    """Land the server's version even if this clone has edited it since."""
    gate: GateOptions = field(default_factory=GateOptions)
    pins: Mapping[int, Pin] | None = None
    """The only changes that may land, as they were then. None pins those that are there now."""
    check_wanted: Callable[[Stack, Sequence[Submitted]], None] = lambda stack, changes: None
    """Called before each step, with the changes still to land. It raises to stop the landing."""
    command: str = "stacktool land"
    """The command to suggest in hints. Without a number it lands whatever is checked out."""

    @property
    def mode_flags(self) -> str:
        """The flags that a suggested `land` must keep to do the same, each after a space."""
        return " --only" * self.only + " --auto" * self.auto


class LandPlan(Value, frozen=True):
    """Which changes a landing takes, by which route, and what stands in its way."""

    route: Route
    changes: tuple[Submitted, ...]
    """The changes to land, bottom first."""
    verdicts: Mapping[int, Verdict]
    """The verdict on each change, including those that `--passing` leaves out."""
    obstacles: tuple[tuple[Submitted, Reason], ...]
    """What keeps the landing from starting."""
    dismissals: Mapping[int, bool | None]
    """Whether each change loses its approvals on the way. None where GitHub hides the setting."""

    @property
    def rechecked(self) -> tuple[int, ...]:
        """The changes whose turn will start checks that the landing then has to wait for.

        What has passed on the same tree is not awaited again.
        """
        rules, changes = self.trunk.rules, self.changes
        is_behind = bool(changes) and changes[0].base != self.trunk.tip
        has_ci = any(change.pull.checks for change in changes)
        return tuple(
            change.number
            for change in filter(self.route.starts_checks, changes)
            if rules.checks
            or DEFERRED in self.verdicts[change.number].notes
            or (has_ci and (is_behind or not change.pull.checks))
        )

    @property
    def trunk(self) -> TrunkFacts:
        """The facts about trunk that the plan was made with."""
        return self.route.trunk

    @property
    def method(self) -> Method:
        """How the changes get to trunk: by merge, by push or by the merge queue."""
        return self.route.method


def route_for(changes: Sequence[Submitted], trunk: TrunkFacts, options: LandOptions) -> Route:
    """Choose how `changes` get to trunk under the user's options. Refuse without write access."""
    if not can_write(trunk.project.permission):
        raise Refused(
            f"you have no write access to {trunk.project.name}",
            hint="Ask a maintainer to land this.",
        )
    return choose_route(changes, trunk, options.method, options.command, admin=options.gate.admin)


def plan_landing(
    changes: Sequence[Submitted],
    verdicts: Mapping[int, Verdict],
    route: Route,
    options: LandOptions,
    above: Sequence[Submitted] = (),
) -> LandPlan:
    """Plan a landing from the gate's verdicts: choose the changes, and list what is in the way.

    A missing check is no obstacle if the change's own turn will start it. `above` are the open
    changes that will be restacked afterwards. With `--passing` the plan ends below the first
    blocked change, but always keeps the bottom one.
    """
    verdicts = dict(verdicts)
    for change in changes:
        verdict, has_more = verdicts[change.number], bool(above) or change is not changes[-1]
        reasons = (*route.hindrances(change, restacks_others=has_more), *verdict.reasons)
        is_deferred = route.starts_checks(change) and any(map(_is_missing_check, reasons))
        notes = (*verdict.notes, *[DEFERRED] * is_deferred)
        verdicts[change.number] = replace(verdict, reasons=reasons, notes=notes)

    def in_the_way(change: Submitted) -> list[Reason]:
        """Return the reasons against a change, less the missing checks that its turn will start."""
        is_deferred = route.starts_checks(change)
        reasons = verdicts[change.number].reasons
        return [r for r in reasons if not (is_deferred and _is_missing_check(r))]

    if options.passing:
        stops = (
            at
            for at, change in enumerate(changes)
            if any(not (reason.waits and options.wait) for reason in in_the_way(change))
        )
        changes = changes[: max(next(stops, len(changes)), 1)]
    return LandPlan(
        route=route,
        changes=tuple(changes),
        verdicts=verdicts,
        obstacles=tuple((change, reason) for change in changes for reason in in_the_way(change)),
        dismissals={c.number: route.dismisses(c) for c in changes if verdicts[c.number].approvers},
    )


def _is_missing_check(reason: Reason) -> bool:
    """Tell whether a reason is only that a check has not reported."""
    return reason.kind == "check-missing"


def obstacles_error(
    obstacles: Sequence[tuple[Submitted, Reason]], command: str, *, prefix_passes: bool = False
) -> StacktoolError:
    """Return the error that names each blocked change, each cause and each remedy.

    It is `NotYet` if waiting can clear them all. `prefix_passes` adds a hint to use `--passing`.
    """
    blocked = list(dict.fromkeys(change.number for change, _ in obstacles))
    subject = f"#{blocked[0]}" if len(blocked) == 1 else counted(len(blocked), "change")
    freeze = next((reason for _, reason in obstacles if reason.kind == "freeze"), None)
    if freeze and all(reason.waits for _, reason in obstacles):
        return NotYet(
            "merging is frozen",
            details=[freeze.text],
            rerun=f"Run `{command} --wait` to go on when the freeze ends, "
            "or add `--ignore-freeze` if it cannot wait.",
        )
    if all(reason.waits for _, reason in obstacles):
        return NotYet(
            f"{subject} {'is' if len(blocked) == 1 else 'are'} waiting for checks",
            details=[f"#{change.number}: {reason.text}" for change, reason in obstacles],
            rerun=f"Run `{command} --wait` to go on as soon as they pass.",
        )
    below = f" `{command} --passing` lands what is ready below." if prefix_passes else ""
    kinds = {reason.kind for _, reason in obstacles}
    is_unseen = "team-hidden" in kinds or all(r.waits or r.is_about_access for _, r in obstacles)
    may_clear = all(reason.may_clear for _, reason in obstacles)
    return (Unseen if is_unseen else AwaitsPeople if may_clear else Refused)(
        f"{subject} cannot land",
        details=[f"#{c.number}: {reason.text} {reason.remedy}" for c, reason in obstacles],
        rerun=f"When that is fixed, run `{command}` again.{below}",
    )
