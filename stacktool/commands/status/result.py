"""What `status` reports of each change: its pull request, its verdict and its local commit.

The field names go into JSON, so none is ever renamed.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from stacktool.commands.queue import QueueEntry, QueueNews, queue_news
from stacktool.landing.checks import triage_changes
from stacktool.landing.gating import judge
from stacktool.landing.out_of_turn import could_go_first
from stacktool.policy.facts import GateOptions
from stacktool.policy.reviews import opinions
from stacktool.policy.triage import Failure, FailureKind
from stacktool.policy.verdicts import CheckCounts, Reason, Verdict
from stacktool.read.landed import has_late_edits
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import read_source
from stacktool.stack.model import Change, Drift, Stack, Submitted
from stacktool.stack.pulls import Review
from stacktool.stack.tree import Tree
from stacktool.values import Value, field, replace
from stacktool.workspace.bot_state import Ejection
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy

Local = Literal[
    "new",
    "in-step",
    "edited-here",
    "rebased-here",
    "edited-elsewhere",
    "restacked-elsewhere",
    "edited-both",
    "absent",
]
ChangeState = Literal[
    "unsubmitted", "blocked", "waiting", "ready", "queued", "landed", "closed", "unknown"
]


class FailingCheck(Value, frozen=True):
    """A check that has failed on a change."""

    name: str
    url: str
    summary: str
    excuse: str | None
    """Why the gate lets the change pass all the same."""
    kind: FailureKind
    below: int | None
    """The lower change in which the check first fails."""


class ChangeStatus(Value, frozen=True):
    """One change, as `status` shows it."""

    title: str
    state: ChangeState
    """The gate's verdict, for an open change that is not queued."""
    local: Local
    commit: str | None = None
    """The local commit, in the branch of the change's stack or of its side."""
    number: int | None = None
    url: str | None = None
    author: str | None = None
    head: str | None = None
    below: int | None = None
    draft: bool = False
    approved_by: tuple[str, ...] = ()
    changes_requested_by: tuple[str, ...] = ()
    answered: bool = False
    """Whether the patch has changed since each reviewer who requested changes did so."""
    review_requested_from: tuple[str, ...] = ()
    checks: CheckCounts = field(default_factory=CheckCounts)
    checks_url: str | None = None
    failing_checks: tuple[FailingCheck, ...] = ()
    flaky_checks: tuple[str, ...] = ()
    """The checks that passed only on a rerun."""
    unresolved_threads: int = 0
    unanswered_threads: int = 0
    """On your own pull request, the unresolved threads in which someone else spoke last."""
    commented_by: tuple[str, ...] = ()
    """People other than the author who have said something, and given no verdict."""
    reasons: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()
    queue: QueueEntry | None = None
    """The request in the bot's queue that would land the change."""
    ejection: Ejection | None = None
    """Why the bot's queue threw out this very head, unless it is in there again."""
    branches: tuple[str, ...] = ()
    """The local branches that end at the change."""
    is_here: bool = False
    """Whether the user stands on the change, below the top of their branch."""
    seen_at: str | None = None
    """Under `--offline`, when the server last told of its state, reviews and checks."""

    @property
    def is_open(self) -> bool:
        """Whether the change has an open pull request that has not landed."""
        return self.state in ("blocked", "waiting", "ready", "queued")

    @property
    def key(self) -> str:
        """What tells this version of the change from all others: its commit, or else `#N`."""
        return self.commit or f"#{self.number}"


class NextStep(Value, frozen=True):
    """The command that `status` advises, and the reason as the rest of a sentence."""

    command: str
    why: str


class AutoStatus(Value, frozen=True):
    """How a landing stands that `land --auto` has left to a background process."""

    number: int
    """The topmost pull request to land."""
    changes: tuple[int, ...]
    state: Literal["waiting", "landed", "stopped", "gone"]
    """`gone` is a process that ended without an outcome, as at a reboot."""
    news: tuple[str, ...]
    """Sentences on what it waits for, or on why it has stopped."""
    command: str
    """The command that starts it again."""


class Side(Value, frozen=True):
    """Another way up from a change of the stack."""

    branch: str | None
    changes: tuple[ChangeStatus, ...]
    """The changes from trunk up, including those that it shares with the stack."""


class StackStatus(Value, frozen=True):
    """One stack, as `--json` prints it."""

    trunk: str
    behind: int
    """How many commits trunk has gained since the stack left it."""
    changes: tuple[ChangeStatus, ...]
    """The changes of the main line, bottom first."""
    next: NextStep | None
    branch: str | None = None
    sides: tuple[Side, ...] = ()
    auto: AutoStatus | None = None


class StackReport(Value, frozen=True):
    """One stack as `status` and `ui` draw it."""

    trunk: str
    behind: int
    """How many commits trunk has gained since the stack left it."""
    tree: Tree[ChangeStatus]
    next: NextStep | None = None
    auto: AutoStatus | None = None

    @property
    def branch(self) -> str | None:
        """The local branch that holds the main line, if one does."""
        return self.tree.ways[0].branch

    @property
    def changes(self) -> tuple[ChangeStatus, ...]:
        """The changes of the main line, bottom first."""
        return self.tree.along(self.tree.ways[0])

    def flattened(self) -> StackStatus:
        """Return the stack as `--json` prints it, with each way through the tree as a list."""
        ways = (way for way in self.tree.ways[1:] if way.added)
        sides = tuple(Side(way.branch, self.tree.along(way)) for way in ways)
        return StackStatus(
            self.trunk, self.behind, self.changes, self.next, self.branch, sides, self.auto
        )


class StatusResult(Value, frozen=True, dict=True):
    """The stacks that `status` has found."""

    stacks: tuple[StackStatus, ...]

    @classmethod
    def of(cls, reports: Sequence[StackReport]) -> "StatusResult":
        """Return the result for these stacks, which keeps them as `reports`."""
        result = cls(tuple(report.flattened() for report in reports))
        vars(result)["reports"] = tuple(reports)
        return result

    @property
    def reports(self) -> tuple[StackReport, ...]:
        """The same stacks as trees, for drawing. They are no field, and so stay out of the JSON."""
        reports: tuple[StackReport, ...] = vars(self)["reports"]
        return reports

    @property
    def has_open_changes(self) -> bool:
        """Whether the main line of any stack has an open pull request that has not landed."""
        return any(change.is_open for stack in self.stacks for change in stack.changes)


_PARTLY = "its newest revision has edits that did not land"
_ENDED = "you have dropped or folded it, so the next submit of its stack closes it"


def describe_tree(
    context: Context, stack: Stack, tree: Tree[Change]
) -> tuple[Tree[ChangeStatus], Mapping[int, Verdict]]:
    """Return the status of each change in `tree`, and the gate's verdicts on its main line."""
    main, *sides = ([tree.nodes[at] for at in way.added] for way in tree.ways)
    changes, verdicts = _describe_way(context, stack, main)
    notes = could_go_first(context, stack, verdicts) if stack.unlanded else {}
    changes = tuple(
        replace(c, notes=(*c.notes, notes[c.number])) if c.number in notes else c for c in changes
    )
    for side in filter(None, sides):
        changes += _describe_way(context, stack, side)[0]
    return tree.with_nodes(changes), verdicts


def _describe_way(
    context: Context, stack: Stack, shown: Sequence[Change]
) -> tuple[tuple[ChangeStatus, ...], Mapping[int, Verdict]]:
    """Return the status of each of the changes `shown`, and the gate's verdicts by number.

    The clone's memory notes which are approved.
    """
    submitted = [change.remote for change in shown if change.remote]
    # The changes that a landing would take along are judged too, even if they are not shown.
    judged = {change.number: change for change in (*stack.unlanded, *submitted)}
    verdicts = judge(context, stack, [*judged.values()], GateOptions())
    policy = read_policy(context, stack.trunk_tip)
    failures = triage_changes(context, stack, submitted, policy.land)
    queue = queue_news(context, stack) if submitted else QueueNews()
    for number, verdict in verdicts.items():
        context.memory.seen.pull(number).approved = bool(verdict.approvers)
    described = (_describe(context, one, verdicts, failures) for one in shown)
    changes = (_with_queue_news(change, queue, stack) for change in described)
    return tuple(changes), verdicts


def _describe(
    context: Context,
    both: Change,
    verdicts: Mapping[int, Verdict],
    failed: Mapping[int, Sequence[Failure]],
) -> ChangeStatus:
    """Return one change's status, from its verdict and its failed checks."""
    commit, change = both.local, both.remote
    if not change:
        notes = (f"names #{both.link.number}, which does not exist",) if both.link.number else ()
        return ChangeStatus(both.commit.title, "unsubmitted", "new", both.commit.sha, notes=notes)
    verdict, failures = verdicts[change.number], failed[change.number]
    pull, objections = change.pull, opinions(change.pull, "changes-requested")
    objectors = tuple(
        dict.fromkeys([*(r.author for r in objections), *verdict.inherited_objectors])
    )
    is_own = pull.is_open and pull.author == context.memory.seen.viewer
    is_partly_landed = has_late_edits(context.repo.objects, change)
    dismissed = sorted(pull.discussion.dismissed_reviewers()) if pull.is_open else []
    dismissals = [f"the review by {login} was dismissed" for login in dismissed]
    is_ended = pull.is_open and not commit and bool(context.memory.decided[pull.number].ending)
    return ChangeStatus(
        title=pull.title,
        state=_state_of(change, verdict),
        local=_local_state(context, change, commit, both.drift),
        commit=commit.sha if commit else None,
        number=pull.number,
        url=pull.url,
        author=pull.author,
        head=change.head,
        below=change.below,
        draft=pull.draft,
        approved_by=verdict.approvers,
        changes_requested_by=objectors,
        answered=pull.is_open and bool(objectors) and _has_answered(context, change, objections),
        review_requested_from=pull.requested_reviewers,
        checks=verdict.checks,
        checks_url=pull.checks_url,
        failing_checks=failing_checks(failures, verdict),
        flaky_checks=tuple(one.check.name for one in failures if one.kind == "flaky"),
        unresolved_threads=sum(not thread.resolved for thread in pull.discussion.threads),
        unanswered_threads=pull.discussion.unanswered(pull.author) if is_own else 0,
        commented_by=pull.discussion.voices(but={pull.author, *(r.author for r in pull.reviews)}),
        reasons=verdict.reasons,
        notes=(*verdict.notes, *dismissals, *[_PARTLY] * is_partly_landed, *[_ENDED] * is_ended),
    )


def _with_queue_news(change: ChangeStatus, queue: QueueNews, stack: Stack) -> ChangeStatus:
    """Return `change` with its place in the bot's queue, or why the queue ejected it or waits."""
    if not change.is_open:
        return change
    entry = next((one for one in queue.entries if change.number in one.changes), None)
    if not entry:
        own = (e for e in queue.ejections if (e.number, e.head) == (change.number, change.head))
        is_next = any(one.number == change.number for one in stack.unlanded[:1])
        paused = [queue.pause.news] if queue.pause and is_next else []
        return replace(change, ejection=next(own, None), notes=(*change.notes, *paused))
    return replace(change, queue=entry, state="queued" if change.state == "ready" else change.state)


def failing_checks(failures: Sequence[Failure], verdict: Verdict) -> tuple[FailingCheck, ...]:
    """Return the failed checks to show, new failures first, and without the flaky ones."""
    excuses = {excuse.check: excuse.why for excuse in verdict.excused}
    return tuple(
        FailingCheck(
            name=failure.check.name,
            url=failure.check.url,
            summary=failure.check.summary,
            excuse=excuses.get(failure.check.name),
            kind=failure.kind,
            below=failure.below,
        )
        for failure in sorted(failures, key=lambda failure: failure.kind != "new")
        if failure.kind != "flaky"
    )


def _has_answered(context: Context, change: Submitted, objections: Sequence[Review]) -> bool:
    """Return whether the change's patch differs from every revision that was objected to."""
    reviewed = {review.commit for review in objections}
    return not any(
        context.repo.objects.same_patch(revision.patch, change.patch)
        for revision in change.revisions
        if revision.sha in reviewed
    )


def _state_of(change: Submitted, verdict: Verdict) -> ChangeState:
    """Return the one word for a change's state, such as `landed`, `ready` or `blocked`."""
    if change.landed:
        return "landed"
    if not change.pull.is_open:
        return "closed"
    if change.pull.queued:
        return "queued"
    return "ready" if verdict.passes else "blocked" if verdict.refused else "waiting"


def _local_state(
    context: Context, change: Submitted, commit: Commit | None, drift: Drift | None
) -> Local:
    """Return how the local commit relates to its pull request, such as `edited-here`."""
    if not commit:
        return "absent"
    is_as_submitted = read_source(commit.message) == commit.tree
    if not drift:
        return "in-step" if is_as_submitted else "edited-here"
    tree = context.repo.objects.tree
    is_edited = drift.edited or _is_reworded(context, change, commit)
    if drift.foreign:
        return "edited-both" if is_edited else "edited-elsewhere"
    if is_edited:
        return "edited-here"
    if (tree(commit.parents[0]), commit.tree) == (tree(change.base), tree(change.head)):
        return "in-step"
    # The top of a reordered stack keeps its tree, and so looks as it was submitted.
    has_moved_on = is_as_submitted and commit.tree != tree(change.head)
    return "restacked-elsewhere" if has_moved_on else "rebased-here"


def _is_reworded(context: Context, change: Submitted, commit: Commit) -> bool:
    """Return whether the commit's message differs from both `orig`'s and the one last sent.

    `orig` alone would blame the user for a message that another clone submitted.
    """
    last = context.memory.seen.pull(change.number).text
    return bool(change.orig and commit_text(commit) not in (last, commit_text(change.orig)))
