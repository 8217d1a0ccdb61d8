"""One change's status: its pull request, the gate's verdict, and its local commit beside them."""

from collections.abc import Sequence

from stacktool.policy.reviews import opinions
from stacktool.policy.triage import Failure
from stacktool.policy.verdicts import Verdict
from stacktool.stack.changes import Change
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import read_source
from stacktool.stack.pulls import Review
from stacktool.workflows.checked_out import standing_of
from stacktool.workflows.context import Context
from stacktool.workflows.landed import is_whole
from stacktool.workflows.status.result import ChangeStatus, FailingCheck, Local, State

_PARTLY = "its newest revision has edits that did not land"


def unsubmitted(commit: Commit, named: int | None) -> ChangeStatus:
    """`named` is the pull request in its trailer, which does not exist."""
    notes = (f"names #{named}, which does not exist",) if named else ()
    return ChangeStatus(commit.title, "unsubmitted", "new", commit.sha, notes=notes)


def describe(
    context: Context,
    change: Change,
    verdict: Verdict,
    failures: Sequence[Failure],
    commit: Commit | None,
) -> ChangeStatus:
    pull, objections = change.pull, opinions(change.pull, "changes-requested")
    is_partly_landed = bool(change.landed) and not is_whole(context.repo.objects, change)
    return ChangeStatus(
        title=pull.title,
        state=_state(change, verdict),
        local=_local(context, change, commit),
        commit=commit.sha if commit else None,
        number=pull.number,
        url=pull.url,
        author=pull.author,
        head=change.head,
        below=change.below,
        draft=pull.draft,
        approved_by=verdict.approvers,
        changes_requested_by=tuple(review.author for review in objections),
        answered=pull.is_open and _has_answered(context, change, objections),
        review_requested_from=pull.requested_reviewers,
        checks=verdict.checks,
        checks_url=pull.checks_url,
        failing_checks=failing_checks(failures, verdict),
        flaky_checks=tuple(one.check.name for one in failures if one.kind == "flaky"),
        unresolved_threads=pull.unresolved_threads,
        reasons=verdict.reasons,
        notes=(*verdict.notes, *[_PARTLY] * is_partly_landed),
    )


def failing_checks(failures: Sequence[Failure], verdict: Verdict) -> tuple[FailingCheck, ...]:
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


def _has_answered(context: Context, change: Change, objections: Sequence[Review]) -> bool:
    reviewed = {review.commit for review in objections}
    return bool(reviewed) and not any(
        context.repo.objects.same_patch(revision.patch, change.patch)
        for revision in change.revisions
        if revision.sha in reviewed
    )


def _state(change: Change, verdict: Verdict) -> State:
    if change.landed:
        return "landed"
    if not change.pull.is_open:
        return "closed"
    if change.pull.queued:
        return "queued"
    return "ready" if verdict.passes else "blocked" if verdict.refused else "waiting"


def _local(context: Context, change: Change, commit: Commit | None) -> Local:
    if not commit:
        return "absent"
    is_as_submitted = read_source(commit.message) == commit.tree
    if not (change.revisions and commit.parents):
        return "in-step" if is_as_submitted else "edited-here"
    standing, tree = standing_of(context, commit, change), context.repo.objects.tree
    is_edited = standing.edited or _is_reworded(context, change, commit)
    if standing.foreign:
        return "edited-both" if is_edited else "edited-elsewhere"
    if is_edited:
        return "edited-here"
    if (tree(commit.parents[0]), commit.tree) == (tree(change.base), tree(change.head)):
        return "in-step"
    # The top of a reordered stack keeps its tree, and so looks as it was submitted.
    has_moved_on = is_as_submitted and commit.tree != tree(change.head)
    return "restacked-elsewhere" if has_moved_on else "rebased-here"


def _is_reworded(context: Context, change: Change, commit: Commit) -> bool:
    """`orig` alone would blame the user for a message that another clone submitted."""
    last = context.memory.seen.pull(change.number).text
    return bool(change.orig and commit_text(commit) not in (last, commit_text(change.orig)))
