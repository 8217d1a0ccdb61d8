"""What the gate is told. Whatever needs git or the forge has been looked up beforehand."""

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
    ignore_checks: str | None = None
    """The reason for skipping checks. Those that trunk's rules require also take `admin`."""
    admin: bool = False
    """Bypass trunk's rules, if the viewer is an admin. The team's policy still holds."""
    waived: frozenset[tuple[int, str]] = frozenset()
    """Checks whose failure a person has accepted, by pull request and name."""
    excuses: Mapping[tuple[int, str], str] = field(default_factory=dict)
    """Why a failure is not the change's fault, by pull request and name."""
    default_approvals: int = 0
    """For a policy that does not set `approvals`."""
    pushes: bool = False
    """It will be pushed past trunk's rules, so the forge will judge nothing."""
    in_batch: bool = False
    """Its required checks will run again, on the very commit that is pushed."""
    ignore_freeze: bool = False


class FoldedReview(Value, frozen=True):
    """What is still open on a pull request that was folded into another."""

    number: int
    files_url: str
    objectors: tuple[str, ...]
    """Those who requested changes there, and have not approved the folded patch since."""
    unresolved_threads: int


class Candidate(Value, frozen=True):
    change: Submitted
    below: tuple[int, ...] = ()
    """All the changes that it stands on."""
    paths: tuple[str, ...] = ()
    """All that the patch touches, with both sides of a rename."""
    same_patch: frozenset[str] = frozenset()
    """The approvers who were shown exactly the patch that it has now."""
    needs_same_patch: bool = False
    """An approval counts only while the patch is the one that was approved."""
    co_authors: frozenset[str] | None = frozenset()
    """Who else counts as its author, in lower case. None if the record of pushes is hidden."""
    last_pushers: frozenset[str] | None = frozenset()
    """Who cannot approve its last push, in lower case. None if the record of pushes is hidden."""
    expected: tuple[Expected, ...] = ()
    """The checks that it is going to get, and that have not reported."""
    folded: tuple[FoldedReview, ...] = ()
    is_current: bool = True
    """Whether its head is trunk's tip with the changes up to this one, which its checks tested."""
    conflicts: tuple[str, ...] = ()
    """The files that keep the patch from applying to trunk and the changes below."""
    depends_on: tuple[Reference, ...] = ()
    template: str | None = None
    """The one that its description was made from, where a rule about messages needs it."""
    is_empty: bool = False
    """Whether the patch adds nothing to trunk and the changes below."""
    has_jj_conflict: bool = False
    breaks: tuple[str, ...] = ()
    """What would be wrong with each settings file that can be read now, and not after it."""
    closes: tuple[int, ...] = ()
    """The issues and pull requests that its keywords will close."""
    closes_changes: tuple[int, ...] = ()
    """Those of them that belong to its stack, and do not land before it."""


class GateFacts(Value, frozen=True):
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
    """What it would take to list each of those that the token may not."""
    prerequisites: Mapping[int, Prerequisite] = field(default_factory=dict)
    """What the candidates depend on, and so on. A number that is left out does not exist."""
