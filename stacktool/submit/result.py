"""What a submit did, or would do. The field names are those of `--json`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from stacktool.forge.protocol import PullEdit
from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import Layout, is_parking
from stacktool.stack.table import without_table
from stacktool.submit.placing import SubmitAction
from stacktool.submit.plan import SubmitPlan
from stacktool.values import Value


class SubmittedChange(Value, frozen=True):
    """What a submit did with one local commit and its pull request."""

    action: SubmitAction
    number: int | None
    url: str | None
    title: str
    commit: str
    branch: str
    head: str | None
    base: str
    draft: bool
    edited: tuple[str, ...]
    """The fields of an existing pull request that were written."""
    body_edit: Literal["table", "rewritten", "erased"] | None
    """How the description changed, if `edited` has `body`."""
    web_text_kept: bool
    """Whether text edited on the web was kept, although the commit's message differs."""
    left_queue: bool
    """Whether the pull request was taken out of the merge queue for a new revision or base."""
    history_replaced: bool = False
    """Whether the change's earlier revisions were taken out of its branches."""
    former_reviewers: tuple[str, ...] = ()
    """For a half of a split, the original's reviewers whom it asks."""


class LeftBehind(Value, frozen=True):
    """An open pull request that the stack no longer has."""

    number: int
    url: str
    title: str
    parked: bool
    own: bool
    """Whether the user opened the pull request."""
    is_held: bool = False
    """Whether another local branch has its commit."""


class ClosedChange(Value, frozen=True):
    """A pull request that the submit closed, since its commit was dropped or folded."""

    number: int
    url: str
    title: str
    folded_into: str | None
    """The title of the change that has its work now, or None if it was dropped."""


class FollowUp(Value, frozen=True):
    """The threads that were resolved and the people who were asked, on one pull request."""

    number: int
    resolved: tuple[str, ...] = ()
    """The threads whose suggestions `stacktool apply` had taken."""
    rerequested: tuple[str, ...] = ()
    assigned: tuple[str, ...] = ()


class SubmitResult(Value, frozen=True):
    """What a submit did, or with `--dry-run` would do."""

    trunk: str
    layout: Layout
    native: bool
    fork: str | None
    changes: tuple[SubmittedChange, ...]
    """One for each local commit, bottom first."""
    left_behind: tuple[LeftBehind, ...]
    """Open pull requests that were dropped from the stack, or parked and left so."""
    closed: tuple[ClosedChange, ...] = ()
    others: tuple[int, ...] = ()
    """The pull requests on the other sides of a forked stack whose tables were written."""
    follow_ups: tuple[FollowUp, ...] = ()
    notes: tuple[str, ...] = ()
    is_for_default_branch: bool = True
    """Whether `trunk` is the repository's default branch."""


def describe(
    plan: SubmitPlan,
    pulls: Sequence[PullRequest | None],
    edits: Sequence[PullEdit],
    *,
    commits: Mapping[str, str],
    heads: Sequence[str | None],
) -> SubmitResult:
    """Return the result of a plan that was applied, or that is only previewed.

    `pulls` and `heads` have one item for each step, which is None where a preview cannot know it.
    `commits` has the new id of each local commit that was rewritten.
    """
    by_number = {edit.pull.number: edit for edit in edits}
    dequeued = plan.leaving_queue
    changes = []
    for step, pull, head in zip(plan.steps, pulls, heads, strict=True):
        change = step.placed.change
        edit = by_number.get(change.pull.number) if change.pull else None
        fields = [
            f for f in ("title", "body", "base", "draft") if getattr(edit, f, None) is not None
        ]
        if change.pull:
            fields += [field for field in ("reviewers", "labels") if getattr(step, field)]
        changes.append(
            SubmittedChange(
                action=step.placed.action,
                number=pull.number if pull else None,
                url=pull.url if pull else None,
                title=step.title,
                commit=commits.get(change.commit.sha, change.commit.sha),
                branch=step.placed.branch,
                head=head,
                base=step.placed.target,
                draft=step.draft,
                edited=tuple(fields),
                body_edit=_body_edit(edit),
                web_text_kept=step.diverged,
                left_queue=bool(pull and pull.number in dequeued),
                history_replaced=step.placed.replaces_history,
                former_reviewers=step.former_reviewers,
            )
        )
    inputs, known = plan.inputs, plan.inputs.view.pulls
    return SubmitResult(
        trunk=inputs.view.trunk,
        is_for_default_branch=inputs.stack.is_for_default_branch,
        layout=inputs.preferences.layout,
        native=inputs.preferences.native,
        fork=inputs.fork,
        changes=tuple(changes),
        left_behind=_left_behind(plan),
        closed=tuple(
            ClosedChange(n, known[n].url, known[n].title, heir.commit.title if heir else None)
            for n, heir in inputs.neighbours.closing.items()
        ),
        others=tuple(row.number for row in plan.surroundings.kept if row.number in by_number),
        notes=tuple(_history_notes(plan)),
    )


def _history_notes(plan: SubmitPlan) -> Iterator[str]:
    """Yield notes on where a secret can still be found after the branches' history is replaced."""
    inputs = plan.inputs
    is_purging = inputs.purged_history and any(step.placed.replaces_history for step in plan.steps)
    if is_purging:
        yield f"The old revisions hold commits that were taken off {inputs.view.trunk}."
    if not (is_purging or plan.inputs.options.rewrite_history):
        return
    yield (
        "The server keeps replaced commits: anyone who can read the repository can open them by "
        "their SHA, and each pull request's timeline links to them. Clones and forks keep theirs "
        "too. If they hold a secret, rotate it."
    )
    for pull in plan.keeping_history:
        yield (
            f"#{pull.number} is not in this submit, and its branches keep the old history until "
            f"{pull.author} rebases it and runs `stacktool submit --rewrite-history` there."
        )
    if plan.inputs.options.rewrite_history:
        yield "A closed pull request keeps its branches until `stacktool prune` deletes them."


def _body_edit(edit: PullEdit | None) -> Literal["table", "rewritten", "erased"] | None:
    """Return whether an edit changes only a description's table, rewrites its text or erases it.

    None if it leaves the description alone.
    """
    if not edit or edit.body is None:
        return None
    old, new = (without_table(body).strip() for body in (edit.pull.body, edit.body))
    return "table" if old == new else "rewritten" if new else "erased"


def _left_behind(plan: SubmitPlan) -> tuple[LeftBehind, ...]:
    """Return the open pull requests that this submit drops from the stack or leaves parked."""
    moved_on = {step.placed.branch for step in plan.steps if step.placed.is_submitted}
    parked = {p.pull.number: p.pull for p in plan.parkings if p.pull.head not in moved_on}
    pulls = {pull.number: pull for pull in plan.surroundings.dropped} | parked
    return tuple(
        LeftBehind(
            number,
            pull.url,
            pull.title,
            parked=number in parked or is_parking(pull.base),
            own=pull.author == plan.inputs.view.viewer,
            is_held=number in plan.inputs.neighbours.elsewhere,
        )
        for number, pull in sorted(pulls.items())
        if number not in plan.inputs.neighbours.closing
    )
