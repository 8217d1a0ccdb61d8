"""The values that the gate is given. Whatever needs git or the forge was looked up beforehand."""

from collections.abc import Mapping

from stacktool.policy.codeowners import CodeOwners
from stacktool.policy.config import LandPolicy
from stacktool.policy.dependencies import Prerequisite, Reference
from stacktool.policy.expected_checks import Expected
from stacktool.policy.merge_rules import MergeRule
from stacktool.policy.verdicts import Reason
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import Permission, TrunkRules
from stacktool.values import Value, field


class GateOptions(Value, frozen=True):
    """What the user, or the bot, has asked the gate to let pass, and how the change will land."""

    ignore_checks: str | None = None
    """The reason for skipping checks. Those that trunk's rules require also take `admin`."""
    admin: bool = False
    """Bypass trunk's rules, if the viewer is an admin. The team's policy still holds."""
    waived: frozenset[tuple[int, str]] = frozenset()
    """Checks whose failure a person has accepted, by pull request and name."""
    excuses: Mapping[tuple[int, str], str] = field(default_factory=dict)
    """Why a failure is not the change's fault, by pull request and name."""
    default_approvals: int = 0
    """The approvals that a change needs if the policy does not set `approvals`."""
    pushes: bool = False
    """The change will be pushed to trunk past its rules, so the forge will judge nothing."""
    in_batch: bool = False
    """The change's required checks will run again, on the very commit that is pushed."""
    ignore_freeze: bool = False


class FoldedReview(Value, frozen=True):
    """What is still open on a pull request that was folded into another, or split."""

    number: int
    files_url: str
    objectors: tuple[str, ...]
    """The people who requested changes there, and have not approved the folded patch since."""
    unresolved_threads: int
    is_split: bool = False


class Candidate(Value, frozen=True):
    """One change that is to be judged, with all that was looked up about it."""

    change: Submitted
    below: tuple[int, ...] = ()
    """The numbers of all the changes that this one stands on."""
    paths: tuple[str, ...] = ()
    """The files that the patch touches, with both sides of a rename."""
    same_patch: frozenset[str] = frozenset()
    """The approvers who were shown exactly the patch that the change has now."""
    needs_same_patch: bool = False
    """An approval counts only while the patch is the one that was approved."""
    co_authors: frozenset[str] | None = frozenset()
    """Who else counts as the author, in lower case. None if the record of pushes is hidden."""
    last_pushers: frozenset[str] | None = frozenset()
    """Who cannot approve the last push, in lower case. None if the record of pushes is hidden."""
    expected: tuple[Expected, ...] = ()
    """The checks that the change is going to get, and that have not reported."""
    folded: tuple[FoldedReview, ...] = ()
    is_current: bool = True
    """Whether the head, which the checks tested, has the tree that trunk will have after it lands.
    """
    conflicts: tuple[str, ...] = ()
    """The files that keep the patch from applying to trunk and the changes below."""
    depends_on: tuple[Reference, ...] = ()
    template: str | None = None
    """The template that the description was made from, if a rule about messages needs it."""
    is_empty: bool = False
    """Whether the patch adds nothing to trunk and the changes below."""
    has_jj_conflict: bool = False
    breaks: tuple[str, ...] = ()
    """What would be wrong with each settings file that can be read now, and not after the change.
    """
    closes: tuple[int, ...] = ()
    """The issues and pull requests that keywords such as `fixes` in the change will close."""
    closes_changes: tuple[int, ...] = ()
    """The pull requests in `closes` that belong to the same stack, and do not land first."""


class GateFacts(Value, frozen=True):
    """All that the gate knows: the candidates, trunk's rules, and the team's policy."""

    trunk: str
    candidates: tuple[Candidate, ...]
    rules: TrunkRules = field(default_factory=TrunkRules)
    permission: Permission = "write"
    policy: LandPolicy = field(default_factory=LandPolicy)
    freeze: Reason | None = None
    code_owners: CodeOwners | None = None
    merge_rules: tuple[MergeRule, ...] = ()
    members: Mapping[str, frozenset[str] | None] = field(default_factory=dict)
    """The logins behind each name that `owners.lookups` asked for. None is an unknown team."""
    hidden_teams: Mapping[str, str] = field(default_factory=dict)
    """For each team that the token may not list, the advice on how to grant that."""
    prerequisites: Mapping[int, Prerequisite] = field(default_factory=dict)
    """What the candidates depend on, and so on. A number that is left out does not exist."""
