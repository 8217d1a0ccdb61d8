"""What a submit does for the people around a stack, once its pull requests are up to date.

It resolves the threads whose suggestions were applied, asks reviewers again, and assigns people.
"""

from collections.abc import Iterator, Sequence

from stacktool.errors import Denied, Refused, UsageError
from stacktool.policy.verdicts import listing
from stacktool.review.comment_positions import PositionFinder, has_changed
from stacktool.review.line_ranges import has_replaced
from stacktool.review.shown_revisions import ReviewNotes
from stacktool.review.threads import NamedThread, read_pulls, threads_of
from stacktool.stack.model import Change
from stacktool.stack.pulls import PullRequest
from stacktool.stack.threads import last_suggestion
from stacktool.submit.plan import SubmitPlan
from stacktool.submit.result import FollowUp, SubmitResult
from stacktool.values import replace
from stacktool.workspace.context import Context


def check_assignees(context: Context, plan: SubmitPlan) -> None:
    """Refuse, before any write, an `--assignee` who is not a collaborator."""
    for login in _assignees(plan) if plan.inputs.preferences.can_request else ():
        if context.forge.permission(login) == "none":
            raise UsageError(
                f"{login} cannot be assigned in {plan.inputs.view.project.name}",
                hint="Nothing was pushed. Name a collaborator's login, or `@me`.",
            )


def follow_up(
    context: Context, plan: SubmitPlan, result: SubmitResult, *, dry_run: bool
) -> SubmitResult:
    """Resolve threads, ask reviewers again and assign people, and return `result` with all that.

    This costs no request unless a flag asks for it, or `stacktool apply` has left threads to
    resolve. Unless it is a dry run, those threads are then forgotten, whether or not they were
    resolved.
    """
    options, kept = plan.inputs.options, ReviewNotes(context.repo)
    wants_all = (options.rerequest or options.assignees) and plan.inputs.preferences.can_request
    due = {
        reported.number: step.placed.change
        for step, reported in zip(plan.steps, result.changes, strict=True)
        if reported.number
        and step.placed.is_ours
        and (wants_all or reported.url in kept.value.applied)
    }
    pulls = read_pulls(context, list(due)).pulls if due else {}
    work = _FollowUps(context, plan, dry_run)
    done = [
        work.run(change, pulls[n], kept.value.applied.pop(pulls[n].url, []))
        for n, change in due.items()
    ]
    if not dry_run:
        kept.save()
    follow_ups = tuple(one for one in done if one != FollowUp(one.number))
    result = replace(result, follow_ups=follow_ups)
    return replace(result, notes=(*result.notes, *work.notes, *_notes_on_idle_flags(plan, result)))


class _FollowUps:
    """Follows up on one pull request at a time, and collects `notes` on what could not be done."""

    def __init__(self, context: Context, plan: SubmitPlan, dry_run: bool) -> None:
        self._context, self._plan, self._dry_run = context, plan, dry_run
        self._finder = PositionFinder(context, plan.inputs.stack)
        self.notes: list[str] = []

    def run(self, change: Change, pull: PullRequest, applied: Sequence[str]) -> FollowUp:
        """Follow up on one pull request. `applied` are the threads whose suggestions were taken."""
        may_ask = self._plan.inputs.preferences.can_request
        threads = (t for t in threads_of(pull) if t.thread.key in applied and not t.thread.resolved)
        return FollowUp(
            pull.number,
            resolved=tuple(one.id for one in threads if self._resolve(change, one)),
            rerequested=tuple(self._rerequest(change, pull)) if may_ask else (),
            assigned=self._assign(pull) if may_ask else (),
        )

    def _resolve(self, change: Change, named: NamedThread) -> bool:
        """Resolve a thread if the commit still has its suggestion, and return True if so.

        If the server cannot or will not, that becomes a note. A dry run only answers.
        """
        thread, finder, sha = named.thread, self._finder, change.commit.sha
        suggested = last_suggestion(thread)
        origins = finder.origins({0: (change.remote, thread.anchor)}) if change.remote else {}
        if not (suggested and origins):
            return False
        origin, text = origins[0], finder.text(sha, finder.into(origins, sha)[0].path) or []
        if not has_replaced(origin.text, text, origin.spot.of(origin.text), suggested[1][0]):
            return False
        if not self._context.forge.review.can_resolve():
            self.notes.append(
                f"This server's API cannot resolve {named.id}. Do that at {thread.remarks[0].url}."
            )
            return False
        try:
            if not self._dry_run:
                self._context.forge.review.resolve(named.pull, thread, True)
        except (Refused, Denied) as refusal:
            # This is only a note, since the submit itself is done and a rerun would not help.
            self.notes.append(f"{named.id} stays unresolved: {refusal.message}.")
            return False
        return True

    def _rerequest(self, change: Change, pull: PullRequest) -> Iterator[str]:
        """For `--rerequest`, ask again whoever saw an older patch or had their review dismissed.

        Yield their logins. One who cannot be asked becomes a note. A dry run asks nobody.
        """
        if not (self._plan.inputs.options.rerequest and change.remote):
            return
        patch = change.commit.parents[0], change.commit.sha
        spared = {pull.author, self._plan.inputs.view.viewer, *pull.requested_reviewers}
        dismissed = pull.discussion.dismissed_reviewers()
        for login, look in pull.discussion.last_looks().items():
            if login in spared or look.by_bot:
                continue
            is_due = login in dismissed
            if not (is_due or has_changed(self._context, change.remote, look.commit, patch)):
                continue
            try:
                if not self._dry_run:
                    self._context.forge.request_reviews(pull, [login])
                yield login
            except UsageError:
                # Anyone can review a public repository, and only its collaborators can be asked.
                self.notes.append(f"{login} cannot be asked to review #{pull.number} again.")

    def _assign(self, pull: PullRequest) -> tuple[str, ...]:
        """Assign the `--assignee` logins to `pull`, and return those that are newly assigned."""
        before = {login.casefold() for login in pull.discussion.assignees}
        wanted = [login for login in _assignees(self._plan) if login.casefold() not in before]
        if self._dry_run or not wanted:
            return tuple(wanted)
        now = {login.casefold() for login in self._context.forge.review.assign(pull, wanted)}
        if passed_over := [login for login in wanted if login.casefold() not in now]:
            self.notes.append(f"{listing(passed_over)} could not be assigned to #{pull.number}.")
        return tuple(login for login in wanted if login not in passed_over)


def _assignees(plan: SubmitPlan) -> list[str]:
    """Return the logins that `--assignee` names, with `@me` replaced by the user's own."""
    viewer = plan.inputs.view.viewer
    return [
        viewer if name == "@me" else name.removeprefix("@")
        for name in plan.inputs.options.assignees
    ]


def _notes_on_idle_flags(plan: SubmitPlan, result: SubmitResult) -> Iterator[str]:
    """Return a sentence for each flag that was given and had no effect, saying why."""
    options, steps, changes = plan.inputs.options, plan.steps, result.changes
    edited = {field for reported in changes for field in reported.edited}
    is_pushing = (
        any(reported.action in ("created", "updated") for reported in changes)
        or not options.skip_unchanged
    )
    asked = {login for step in steps for login in step.reviewers}
    idle = [login for login in options.reviewers if login not in asked]
    has_assigned = any(one.assigned for one in result.follow_ups) or plan.new_count
    requests = {
        f"--reviewer {','.join(idle)}": idle
        and "they are the author, were asked before, or have reviewed. `--rerequest` asks again",
        "--label": options.labels
        and not any(step.labels for step in steps)
        and "each pull request has that label",
        "--assignee": options.assignees and not has_assigned and "nobody was newly assigned",
        "--rerequest": options.rerequest
        and not any(one.rerequested for one in result.follow_ups)
        and "no review was dismissed or is of an older patch, but by those who are asked already",
    }
    if not plan.inputs.preferences.can_request:
        requests = {flag: why and "that takes write access" for flag, why in requests.items()}
    others = {
        "--draft": options.draft and not plan.new_count and "no pull request is new",
        "--ready": options.draft is False
        and not (plan.new_count or "draft" in edited)
        and "no draft could be marked ready",
        "--message": options.message and not is_pushing and "no patch has changed",
        "--update-fields": options.update_fields
        and not edited & {"title", "body"}
        and "no title or description differs",
    }
    return (f"`{flag}` did nothing: {why}." for flag, why in (requests | others).items() if why)
