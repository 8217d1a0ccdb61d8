"""Decides how changes get to trunk under its rules, and what that way will cost or forbid.

The gate says whether a change may land at all. What is here depends on who lands it and how.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from stacktool.errors import Refused
from stacktool.policy.config import LandPolicy
from stacktool.policy.verdicts import Reason
from stacktool.stack.branches import BY_HAND
from stacktool.stack.commits import short
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import Bypass, MergeStyle, Project, TrunkRules
from stacktool.stack.revisions import ONTO_TRUNK, WAKE_NOTE, note_of
from stacktool.values import Value, field, replace

Method = Literal["merge", "push", "queue"]


class TrunkFacts(Value, frozen=True):
    """Trunk's tip, rules and policy, as they apply to the person who lands."""

    name: str
    tip: str
    project: Project
    rules: TrunkRules
    policy: LandPolicy
    viewer: str
    signs: bool
    """Whether git signs the commits that this clone makes."""
    bypass: Bypass = field(default_factory=Bypass)
    """The rules that spare the viewer. That opens a way to trunk, and lets nothing past the gate.
    """
    has_own_ci: bool = False
    """A workflow will run for one of the changes only once its pull request targets trunk."""


class Route(Value, frozen=True):
    """The way that a landing takes to trunk: its method, and its style of merge."""

    trunk: TrunkFacts
    """The facts about trunk, without the rules that an admin bypasses."""
    method: Method
    why: str
    style: MergeStyle
    unpushable: Mapping[int, str] = field(default_factory=dict)
    """By pull request, why we must not push to its head branch."""

    @property
    def must_be_current(self) -> bool | None:
        """Whether a head must contain trunk's tip to be merged. None if the forge hides that rule.

        The merge queue tests on the tip by itself.
        """
        return self.trunk.rules.strict if self.method == "merge" else False

    def flattens(self, change: Submitted) -> bool:
        """Tell whether the head must become one commit, as the merge cannot take our message."""
        takes_message = self.method == "push" or (self.method, self.style) == ("merge", "squash")
        return not (change.branches.keeps_commits or takes_message)

    def moves(self, change: Submitted) -> bool | None:
        """Tell whether the change must be rebased onto trunk before its merge. None if that is
        hidden.
        """
        if self.method == "push":
            return False
        if not stands_on_trunk(change, self.trunk.name):
            return True
        return change.base != self.trunk.tip and self.must_be_current

    def starts_checks(self, change: Submitted) -> bool:
        """Tell whether the change's turn brings a push, which starts trunk-only checks."""
        if self.method == "push":
            return False
        return bool(self.moves(change)) or needs_push_for_ci(change)

    def may_push_to(self, change: Submitted) -> bool:
        """Tell whether landing the change may take a push to its head branch."""
        return (
            self.moves(change) is not False or self.starts_checks(change) or self.flattens(change)
        )

    def dismisses(self, change: Submitted) -> bool | None:
        """Tell whether the landing's push will dismiss the change's approvals. None if unknown."""
        rules, moves = self.trunk.rules, self.moves(change)
        if rules.last_push_approval and self.flattens(change) and not _is_flat(change):
            return True
        stale = rules.last_push_approval or rules.dismiss_stale
        if moves is False or stale is False or not rules.pull_request:
            return False
        return moves and stale

    def hindrances(self, change: Submitted, *, restacks_others: bool) -> Iterator[Reason]:
        """Yield why this route would fail halfway for a change that the gate passes.

        `restacks_others` says that the landing will also create commits for changes above it.
        """
        trunk, pull, branches = self.trunk.name, change.pull, change.branches
        is_in_reach = branches.can_be_pushed(branches.fork_to_push_to)
        is_rebased = self.style == "rebase" and branches.keeps_commits
        has_merges = any(len(revision.commit.parents) > 1 for revision in change.revisions)
        if is_rebased and (has_merges or self.moves(change)):
            text = f"{trunk} takes it only by a rebase, so it must be a straight line on {trunk}."
            yield Reason("behind", text, f"Rebase {pull.head} onto {trunk}, and push it.")
        elif not is_in_reach and pull.base == trunk and self.moves(change):
            text = f"It must be brought up to date with {trunk}, in its fork."
            yield Reason("behind", text, f"Press Update branch on {pull.url}.")
        elif (why := self.unpushable.get(change.number)) and (
            self.starts_checks(change) or self.flattens(change)
        ):
            text = f"It needs a rebase onto {trunk}, which stacktool does not push, since {why}."
            yield Reason("behind", text, BY_HAND)
        if self.trunk.rules.signatures:
            yield from self._signature_reasons(change, restacks_others)

    def _signature_reasons(self, change: Submitted, restacks_others: bool) -> Iterator[Reason]:
        """Yield the reasons that trunk's demand for signed commits would stop this change."""
        demand = f"{self.trunk.name} requires signed commits"
        is_remade = self.method == "push" or self.flattens(change)
        commits = [] if is_remade else [revision.commit for revision in change.revisions]
        if unsigned := next((commit for commit in commits if not commit.signed), None):
            again = change.branches.how_to_sign
            yield Reason(
                "signatures",
                f"{demand}, and its revision {short(unsigned.sha)} is not signed.",
                f"Its author can turn on `commit.gpgSign`, and then {again}.",
            )
        # One unsigned revision would block a pull request for good.
        may_commit = is_remade or restacks_others or self.moves(change) is not False
        if may_commit and not self.trunk.signs:
            yield Reason(
                "signatures",
                f"{demand}, and this clone would not sign those that the landing creates.",
                "Set up a signing key, and run `git config commit.gpgSign true`.",
            )


def stands_on_trunk(change: Submitted, trunk: str) -> bool:
    """Tell whether the pull request targets trunk, and its diff there is only its own patch."""
    return change.pull.base == trunk and change.base_is_on_trunk


def needs_push_for_ci(change: Submitted) -> bool:
    """Tell whether CI for trunk may have missed the head, which a push would mend.

    Its message may say `[skip ci]`. Or it may be older than its retarget: a reorder pushes first
    and retargets after, and the merge button only retargets.
    """
    if change.skip_marker and not change.branches.keeps_commits:
        return True
    recent = change.revisions[-2:]
    was_stacked = any(revision.record and revision.record.below for revision in recent)
    return was_stacked and note_of(recent[-1].commit) not in (ONTO_TRUNK, WAKE_NOTE)


def _is_flat(change: Submitted) -> bool:
    """Tell whether the head is already a single commit with a landed message, which links to it."""
    return len(change.revisions) == 1 and change.pull.url in change.revisions[0].commit.message


def needs_bypass(trunk: TrunkFacts, asked: Method | Literal["auto"] | None) -> bool:
    """Tell whether trunk's rules forbid this landing unless a ruleset spares the viewer.

    The answer is False for an admin, whose bypass cannot be told from any other, and is theirs to
    ask for.
    """
    is_barred = (asked or trunk.policy.method) == "push" and trunk.rules.forbids_push
    return (trunk.rules.restricted or is_barred) and trunk.project.permission != "admin"


def choose_route(
    changes: Sequence[Submitted],
    trunk: TrunkFacts,
    asked: Method | Literal["auto"] | None,
    command: str,
    *,
    admin: bool,
) -> Route:
    """Choose the method and style of merge, or refuse if trunk's rules allow none.

    `asked` is the user's `--method`, and `command` is for hints. `admin` sets trunk's rules aside.
    It also refuses a push while a change is in the merge queue.
    """
    chosen = asked or trunk.policy.method
    if admin and chosen != "queue":
        trunk = replace(trunk, rules=TrunkRules())
    rules = trunk.rules
    forbids_push = rules.forbids_push and not trunk.bypass.may_push
    if rules.restricted and not trunk.bypass.may_merge:
        raise Refused(
            f"the rules of {trunk.name} do not let you update it",
            hint="Ask someone whom they allow to land this. An admin can use `--admin`.",
        )
    if chosen == "auto":
        method, why = _automatic_method(changes, trunk)
    elif {"push": forbids_push, "merge": rules.queue, "queue": not rules.queue}[chosen]:
        raise Refused(
            f"the rules of {trunk.name} do not allow landing by {chosen}",
            rerun=f"Run `{command} --method auto`.",
        )
    else:
        method, why = chosen, "--method says so" if asked else "the team's policy says so"
    if method == "push" and (queued := [change for change in changes if change.pull.queued]):
        raise Refused(
            f"#{queued[0].number} is in the merge queue, which would land it a second time",
            rerun=f"Take it out of the queue, or run `{command} --method queue --wait`.",
        )
    if method == "merge" and changes:
        return Route(trunk, method, why, _merge_style(changes, trunk))
    return Route(trunk, method, why, rules.queue_style if method == "queue" else "squash")


def _automatic_method(changes: Sequence[Submitted], trunk: TrunkFacts) -> tuple[Method, str]:
    """Return the method that `auto` stands for with these changes, and the reason for it."""
    if trunk.rules.queue:
        return "queue", f"{trunk.name} requires the merge queue"
    if not changes or any(change.layout != "isolated" for change in changes):
        return "merge", "each pull request can be merged in turn"
    if trunk.rules.forbids_push:
        return "merge", f"the rules of {trunk.name} forbid a push"
    if trunk.has_own_ci:
        return "merge", f"a workflow runs only for pull requests into {trunk.name}"
    return "push", f"the stack is isolated and no rule of {trunk.name} forbids a push"


def _merge_style(changes: Sequence[Submitted], trunk: TrunkFacts) -> MergeStyle:
    """Return the first of squash, rebase and merge that the repository and trunk's rules allow.

    Refuses if they allow none.
    """
    allowed = set(trunk.project.styles & trunk.rules.styles)
    hint = "Ask an admin to allow squash merging."
    if trunk.rules.linear:
        allowed.discard("merge")
    if trunk.rules.signatures:
        allowed.discard("rebase")  # GitHub cannot sign the commits that it rebases.
        others = [c.pull.author for c in changes if c.pull.author.lower() != trunk.viewer.lower()]
        if others and "squash" in allowed:
            allowed.discard("squash")
            hint = f"Where commits must be signed, only the author may squash. Ask {others[0]}."
    for style in ("squash", "rebase", "merge"):
        if style in allowed:
            return style
    raise Refused(
        f"no way of merging satisfies both the repository's settings and the rules of {trunk.name}",
        hint=hint,
    )
