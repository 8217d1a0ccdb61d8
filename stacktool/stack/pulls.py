"""Pull requests and repositories as a forge reports them, in words that fit every forge."""

from collections.abc import Mapping
from typing import Literal

from stacktool.stack.notation import GITHUB, Notation
from stacktool.stack.threads import Discussion
from stacktool.values import Value

PullState = Literal["open", "closed", "merged"]
Permission = Literal["none", "read", "write", "admin"]
MergeStyle = Literal["squash", "merge", "rebase"]
CheckState = Literal["passed", "failed", "pending"]


def can_write(permission: Permission) -> bool:
    """Return whether this permission allows pushing to the repository."""
    return permission in ("write", "admin")


class Target(Value, frozen=True):
    """The branch that a pull request targeted at some moment."""

    branch: str
    moment: float
    is_past: bool
    """Whether the pull request has left that branch since, or the branch was rewritten."""


class Review(Value, frozen=True):
    """One person's latest opinion. Comments and dismissed reviews are not opinions."""

    author: str
    state: Literal["approved", "changes-requested"]
    commit: str | None
    """The revision that was reviewed, if the forge still has it."""
    by_writer: bool
    target: Target | None = None
    """What the reviewed diff was drawn against, where the forge keeps a record of that."""


class Check(Value, frozen=True):
    """One check run or commit status. Reruns are separate values: the highest `order` is newest."""

    name: str
    state: CheckState
    kind: Literal["run", "status"] = "run"
    order: tuple[float, int] = (0, 0)
    """When the check started, and then its id."""
    source: str = ""
    """The workflow and event, which tell apart jobs that share a name."""
    app_id: int | None = None
    url: str = ""
    summary: str = ""
    run_id: int | None = None
    workflow_run_id: int | None = None
    cancelled: bool = False
    """A cancelled check counts as failed, but says nothing about the code."""
    ended: float = 0
    """When a run finished, where the forge says. A status has only the time in `order`."""
    workflow: str = ""
    workflow_id: int | None = None
    """The id of the check's workflow, since two files can give their workflows one name."""
    more_to_come: bool = False
    """The check's workflow is still running. A job that waits for another has no check yet."""
    workflow_file: str = ""
    """The name of the workflow's file, without its folder."""
    skipped: bool = False
    """A skipped check counts as passed, but says nothing about the code."""
    is_whole_run: bool = False
    """This stands for a workflow run that has no job to show yet, or failed outside any job."""
    is_app_hidden: bool = False
    is_workflow_hidden: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The check's own name, and the `WORKFLOW / NAME` that GitHub shows for it."""
        return (self.name, f"{self.workflow} / {self.name}") if self.workflow else (self.name,)


class PullRequest(Value, frozen=True):
    """A pull request as the forge shows it."""

    number: int
    id: str
    url: str
    state: PullState
    title: str
    body: str
    """The description, with LF line ends however the forge stored them."""
    author: str
    base: str
    head: str
    head_sha: str
    """The head that the forge shows. It can trail the branch, and stays put once closed."""
    fork: str | None = None
    """`OWNER/NAME` of the repository that holds `head`, unless that is this one."""
    allows_edits: bool = False
    """The fork lets the maintainers of this repository push to `head`."""
    draft: bool = False
    merge_commit: str | None = None
    labels: tuple[str, ...] = ()
    requested_reviewers: tuple[str, ...] = ()
    """Logins and `ORG/TEAM` names. Teams may be missing unless the reviews were read."""
    queued: bool = False
    notation: Notation = GITHUB
    imported_under: str = ""
    """For an imported pull request, the prefix of the branches that we add. Set by `read`."""

    # Read only for a query with `verdicts`.
    reviews: tuple[Review, ...] = ()
    checks: tuple[Check, ...] = ()
    """Every run on `head_sha`, superseded ones too."""
    revised: float = 0
    """When it was last opened, committed to or made ready. Its CI cannot have begun earlier."""
    updated: float = 0
    """When anything last happened to the pull request."""
    unresolved_threads: int = 0
    author_can_write: bool = True
    review_decision: bool | None = None
    """Whether the pull request has the reviews that its base asks for, where the forge says."""
    viewer_may_bypass: bool = False
    """The forge would let the viewer merge this against the rules of its base."""
    hidden_checks: str = ""
    """The permission that the token lacks to see all the checks, if it lacks one."""
    hidden_workflows: str = ""
    """The permission that the token lacks to see the checks' workflows, if it lacks one."""

    discussion: Discussion = Discussion()
    """What people have said, which is read only for a query that asks for it."""

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def checks_url(self) -> str:
        return self.url + self.notation.checks_page

    @property
    def files_url(self) -> str:
        """The page that shows the pull request's diff and its threads."""
        return self.url + self.notation.files_page

    @property
    def reference(self) -> str:
        """The text that the forge shows as a link to the pull request, such as `#12`."""
        return self.notation.reference(self.number)


def merged_in_vain(pull: PullRequest, trunk: str) -> str:
    """Return the end of a sentence on why trunk lacks a pull request that was merged."""
    if pull.base == trunk:
        return f"was merged, but has been taken off {trunk} since"
    return f"was merged into {pull.base}, and {trunk} does not have it"


class NativeStack(Value, frozen=True):
    """A stack as GitHub's own stacked pull requests feature records it."""

    number: int
    pulls: tuple[int, ...]
    """The open pull requests, bottom first."""
    has_closed: bool = False
    """A pull request was closed unmerged. It stays in the stack, and nothing can go on top."""
    merged: tuple[int, ...] = ()


class RequiredCheck(Value, frozen=True):
    """A check that trunk's rules require, by its name or a glob, and perhaps from one app."""

    name: str
    app_id: int | None = None
    is_glob: bool = False


class MessageRule(Value, frozen=True):
    """A rule that every commit message on trunk must meet."""

    operator: Literal["starts_with", "ends_with", "contains", "regex"]
    pattern: str
    negate: bool = False


class TrunkRules(Value, frozen=True):
    """Classic protection and rulesets folded together; the stricter setting wins."""

    pull_request: bool = False
    """Changes must come through a pull request."""
    restricted: bool = False
    """The viewer may not update trunk at all, short of a bypass."""
    approvals: int = 0
    code_owners: bool = False
    dismiss_stale: bool | None = False
    """None when classic protection is on and hides the setting from the viewer."""
    last_push_approval: bool | None = False
    """None when classic protection is on and hides the setting from the viewer."""
    resolve_threads: bool = False
    checks: tuple[RequiredCheck, ...] = ()
    strict: bool | None = False
    """None when classic protection is on and hides the setting from the viewer."""
    signatures: bool = False
    linear: bool = False
    queue: bool = False
    queue_style: MergeStyle = "squash"
    styles: frozenset[MergeStyle] = frozenset({"squash", "merge", "rebase"})
    message_rules: tuple[MessageRule, ...] = ()
    unjudged: tuple[str, ...] = ()
    """The rules that stacktool cannot judge, and that a bypass of the others would skip too."""
    undeletable: bool = False
    hides_reviews: bool = False
    """More reviews may be needed than are shown, as a viewer is not told what they may bypass."""
    may_be_restricted: bool = False
    """The viewer cannot push, and the forge does not say whether they cannot merge either."""

    @property
    def forbids_push(self) -> bool:
        """Whether a rule would reject a direct push to trunk."""
        return self.pull_request or self.restricted or self.queue or bool(self.checks)

    @property
    def ends_approvals(self) -> bool:
        """Whether a push can make an approval stop counting, for all that the viewer is shown."""
        return not (self.dismiss_stale is False and self.last_push_approval is False)

    @property
    def protects(self) -> bool:
        """Whether the branch is protected as a trunk would be.

        Rules on signatures or messages do not count, since they often cover every branch.
        """
        return self.forbids_push or self.undeletable


class Bypass(Value, frozen=True):
    """What the viewer may do to trunk, given the rules that make an exception for them."""

    may_merge: bool = False
    may_push: bool = False


class Project(Value, frozen=True):
    """The repository on the forge."""

    name: str
    """`OWNER/NAME` as of now, which differs from the remote's URL after a rename."""
    url: str
    default_branch: str
    permission: Permission
    styles: frozenset[MergeStyle]
    deletes_merged_heads: bool
    newest_pull: int
    """The highest pull request number, or 0."""
    closes_from_any_branch: bool = False
    """A keyword such as `fixes` also counts in a merge into another branch than the default."""
    workflow_folders: tuple[str, ...] = ()
    """The forge's own CI runs the workflows in the first of these folders that has any."""
    notation: Notation = GITHUB

    def pull_url(self, number: int) -> str:
        """Return the URL of one of the repository's pull requests."""
        return self.notation.pull_url(self.url, number)

    def commit_url(self, commit: str) -> str:
        """Return the URL of one of the repository's commits."""
        return self.notation.commit_url(self.url, commit)


class LandedChecks(Value, frozen=True):
    """The checks that a pull request got before it was merged."""

    base: str
    checks: tuple[Check, ...]


class ListedBranch(Value, frozen=True):
    """One of the branches that a query lists by their prefix."""

    sha: str
    authored: int | None
    """The tip's author date in epoch seconds, where the forge tells it for free."""
    pulls: tuple[str, ...] = ()
    """For a query with `listed_pulls`, the URLs of the open pull requests from the branch."""


class View(Value, frozen=True):
    """The answer to a query. What does not exist is left out of its mapping."""

    viewer: str
    project: Project
    trunk: str
    trunk_tip: str | None
    pulls: Mapping[int, PullRequest] = {}
    """All that the query's `pulls`, `heads`, `open_heads`, `commits` and `bases` found."""
    branches: Mapping[str, str] = {}
    """The tips of the query's `branches`, and of each pull request's head and base here."""
    listed: Mapping[str, ListedBranch] = {}
    files: Mapping[str, str] = {}
    template: str | None = None
    rules: TrunkRules = TrunkRules()
    bypass: Bypass = Bypass()
    past_tips: tuple[str, ...] | None = None
    """Where the query's `past` branch was: several if it moved that second, None if unknown."""
    lately_landed: tuple[LandedChecks, ...] = ()
    upstream_permission: Permission | None = None
    """Set only in a view from the user's fork, whose `project` has the permission there."""
    viewer_email: str = ""
    """An address by which the forge attributes a commit to the viewer."""
