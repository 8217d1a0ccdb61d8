"""The plan of a landing: which changes go, by which method, and what stands in the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.policy.config import LandPolicy
from stacktool.policy.gate import GateOptions
from stacktool.policy.verdicts import Reason, Verdict, counted
from stacktool.stack.changes import Change
from stacktool.stack.pulls import MergeStyle, Project, TrunkRules, can_write

Method = Literal["merge", "push", "queue"]


@dataclass(frozen=True, slots=True)
class LandOptions:
    method: Method | Literal["auto"] | None = None
    """None leaves it to the team's policy."""
    trunk: str | None = None
    wait: bool = False
    timeout: float | None = None
    """In seconds, for all the waiting together."""
    passing: bool = False
    gate: GateOptions = field(default_factory=GateOptions)
    pins: Mapping[int, tuple[str, str]] | None = None
    """The only patches that may land, by pull request. None pins those that are there now."""


@dataclass(frozen=True, slots=True)
class Trunk:
    name: str
    project: Project
    rules: TrunkRules
    policy: LandPolicy


@dataclass(frozen=True, slots=True)
class LandPlan:
    trunk: Trunk
    method: Method
    why: str
    style: MergeStyle
    changes: tuple[Change, ...]
    """Those to land, bottom first."""
    verdicts: Mapping[int, Verdict]
    """Also of those that `--passing` leaves."""
    obstacles: tuple[tuple[Change, Reason], ...]
    """What keeps the landing from starting."""
    dismissals: frozenset[int]
    """The changes whose approvals GitHub will dismiss when they are retargeted."""

    @property
    def only_waits(self) -> bool:
        return all(reason.waits for _, reason in self.obstacles)

    @property
    def flattens(self) -> bool:
        """Whether the merge takes the head's own commits, and so cannot take our message."""
        return self.method == "queue" or (self.method == "merge" and self.style != "squash")


def plan_landing(
    changes: Sequence[Change], verdicts: Mapping[int, Verdict], trunk: Trunk, options: LandOptions
) -> LandPlan:
    if not can_write(trunk.project.permission):
        raise Refused(
            f"you have no write access to {trunk.project.name}",
            hint="Ask a maintainer to land this.",
        )
    method, why = _method(changes, trunk, options)

    def in_the_way(change: Change) -> list[Reason]:
        # Some checks start only once a pull request targets trunk, and so at its turn.
        is_deferred = method != "push" and not stands_on_trunk(change, trunk.name)
        reasons = verdicts[change.number].reasons
        return [r for r in reasons if not (is_deferred and r.kind == "check-missing")]

    if options.passing:
        stops = (
            at
            for at, change in enumerate(changes)
            if any(not (reason.waits and options.wait) for reason in in_the_way(change))
        )
        changes = changes[: max(next(stops, len(changes)), 1)]
    dismisses = method != "push" and trunk.rules.dismiss_stale
    return LandPlan(
        trunk=trunk,
        method=method,
        why=why,
        style=_style(trunk) if method == "merge" else "squash",
        changes=tuple(changes),
        verdicts=verdicts,
        obstacles=tuple((change, reason) for change in changes for reason in in_the_way(change)),
        dismissals=frozenset(
            change.number
            for change in changes
            if dismisses and change.pull.base != trunk.name and verdicts[change.number].approvers
        ),
    )


def stands_on_trunk(change: Change, trunk: str) -> bool:
    """Whether it targets trunk with only its own patch."""
    return change.pull.base == trunk and change.base_is_on_trunk


def stop_for(obstacles: Sequence[tuple[Change, Reason]], *, prefix_passes: bool) -> StacktoolError:
    """The error that names each change, each cause and each remedy."""
    blocked = list(dict.fromkeys(change.number for change, _ in obstacles))
    subject = f"#{blocked[0]}" if len(blocked) == 1 else counted(len(blocked), "change")
    if all(reason.waits for _, reason in obstacles):
        return NotYet(
            f"{subject} {'is' if len(blocked) == 1 else 'are'} waiting for checks",
            details=[f"#{change.number}: {reason.text}" for change, reason in obstacles],
            hint="Run `stacktool land --wait` to go on as soon as they pass.",
        )
    below = " `stacktool land --passing` lands what is ready below." if prefix_passes else ""
    return Refused(
        f"{subject} cannot land",
        details=[f"#{c.number}: {reason.text} {reason.remedy}" for c, reason in obstacles],
        hint=f"Then run `stacktool land` again.{below}",
    )


def _method(changes: Sequence[Change], trunk: Trunk, options: LandOptions) -> tuple[Method, str]:
    rules = TrunkRules() if options.gate.admin else trunk.rules
    chosen = options.method or trunk.policy.method
    if rules.restricted:
        raise Refused(
            f"the rules of {trunk.name} do not let you update it",
            hint="Ask someone whom they allow to land this. An admin can use `--admin`.",
        )
    if chosen == "auto":
        if rules.queue:
            return "queue", f"{trunk.name} requires the merge queue"
        if not changes or any(change.layout != "isolated" for change in changes):
            return "merge", "each pull request can be merged in turn"
        if rules.forbids_push:
            return "merge", f"the rules of {trunk.name} forbid a push"
        return "push", f"the stack is isolated and no rule of {trunk.name} forbids a push"
    forbidden = {
        "push": rules.forbids_push,
        "merge": rules.queue,
        "queue": not trunk.rules.queue,
    }
    if forbidden[chosen]:
        raise Refused(
            f"the rules of {trunk.name} do not allow landing by {chosen}",
            hint="Run `stacktool land --method auto`.",
        )
    return chosen, "--method says so" if options.method else "the team's policy says so"


def _style(trunk: Trunk) -> MergeStyle:
    allowed = set(trunk.project.styles & trunk.rules.styles)
    if trunk.rules.linear:
        allowed.discard("merge")
    if trunk.rules.signatures:
        allowed.discard("rebase")  # GitHub cannot sign the commits that it rebases.
    for style in ("squash", "rebase", "merge"):
        if style in allowed:
            return style
    raise Refused(
        f"no merge method satisfies both the repository's settings and the rules of {trunk.name}",
        hint="Ask an admin to allow squash merging.",
    )
