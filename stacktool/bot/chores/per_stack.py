"""The chores of one stack: read it, ask each chore what it wants, and write that.

Labels come first, because the `cc` line, the gate and the stale rule all read them.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from stacktool import clock
from stacktool.bot.chores import cc, retry, stale
from stacktool.bot.chores.budget import Budget
from stacktool.bot.chores.labels import labels_to_add
from stacktool.bot.chores.report import depends_on_trunks_checks, gather_facts, report
from stacktool.bot.chores.reviewers import reviewers_to_ask
from stacktool.bot.chores.state import TrackedPull
from stacktool.bot.comments.authorship import own_comments
from stacktool.forge.protocol import Timeline
from stacktool.landing.checks import current_checks
from stacktool.policy.codeowners import CodeOwners
from stacktool.policy.config import StalePolicy
from stacktool.policy.labels import Subject
from stacktool.stack.model import Stack, Submitted
from stacktool.values import replace
from stacktool.workspace.trunk_files import read_code_owners

_RERUN_SHOWS = 60


class StackChores:
    """Does every chore for the open pull requests of one stack."""

    def __init__(self, budget: Budget, stack: Stack, notes: Mapping[int, TrackedPull]) -> None:
        """Read the timelines of the pull requests in `notes` from the forge.

        The chores update `notes` with what was seen and done.
        """
        self._budget, self._stack, self._notes = budget, stack, notes
        self._context = budget.session.context
        self._policy = budget.session.policy.bot
        self._viewer = stack.view.viewer
        self._timelines: Mapping[int, Timeline] = budget.forge.timelines(notes.keys())

    def run(self) -> None:
        """Do the stack's chores: labels, owners, `cc`, staleness, reruns and reports.

        The reports are put off if a job was rerun. A stack that is being closed gets neither.
        """
        changes = [self._label(self._stack.known[number]) for number in self._notes]
        policy, tip = self._policy, self._stack.trunk_tip
        owners = read_code_owners(self._context.repo, tip) if policy.reviewers else None
        self._note_activity(changes)
        for change in changes:
            if owners:
                self._ask_owners(change, owners)
            self._add_cc(change)
        if policy.stale and self._handle_stale(changes, policy.stale):
            return
        reran = [change for change in changes if self._retry(change)]
        # The report waits until the reruns show, or it would call their failures new.
        for change in reran:
            self._notes[change.number].wake = clock.now() + _RERUN_SHOWS
        if policy.report and not reran:
            self._report(changes)

    def _label(self, change: Submitted) -> Submitted:
        """Add the labels that the rules call for, and return the change with them."""
        pull = change.pull
        if not self._budget.label_rules:
            return change
        subject = Subject(self._paths(change), pull.title, pull.head, self._stack.trunk)
        timeline = self._timelines[pull.number]
        labels = labels_to_add(self._budget.label_rules, subject, pull.labels, timeline)
        add = partial(self._context.forge.add_labels, pull.number, labels)
        if labels and self._budget.write(pull.number, "labels", f"add {', '.join(labels)}", add):
            return replace(change, pull=replace(pull, labels=(*pull.labels, *labels)))
        return change

    def _ask_owners(self, change: Submitted, owners: CodeOwners) -> None:
        """Request reviews from the change's code owners who have not been asked yet.

        A team is noted as asked even if the request fails.
        """
        pull, note, budget = change.pull, self._notes[change.number], self._budget
        paths, timeline = self._paths(change), self._timelines[pull.number]
        names = reviewers_to_ask(pull, paths, owners, timeline, note.asked, budget.reviewer)
        people = [name for name in names if "/" not in name]
        # Only asking shows whether a team can review, so each is asked alone, and only once.
        for group in filter(None, [people, *([name] for name in names if "/" in name)]):
            ask = partial(self._context.forge.request_reviews, pull, group)
            budget.write(pull.number, "reviewers", f"ask {', '.join(group)}", ask)
            note.asked += tuple(group) if group is not people else ()

    def _add_cc(self, change: Submitted) -> None:
        """Add the subscribers of the pull request's labels to the `cc` line of its description."""
        pull = change.pull
        names = cc.subscribers(pull.labels, self._policy.cc)
        rewrite = partial(cc.with_cc, wanted=names)
        if names and (body := rewrite(pull.body)) != pull.body:
            write = partial(self._budget.forge.rewrite_body, pull, rewrite)
            self._budget.write(
                pull.number, "cc", body.rpartition("\n")[2].removeprefix("cc "), write
            )

    def _retry(self, change: Submitted) -> bool:
        """Rerun the failed jobs that the policy retries, and return whether any began.

        They are noted, so that none is rerun twice.
        """
        note, checks, started = self._notes[change.number], current_checks(change), False
        note.retried = tuple(key for key in note.retried if key in map(retry.job_key, checks))
        for jobs in retry.reruns(self._policy, checks, note.retried):
            text = f"rerun {', '.join(job.name for job in jobs)}"
            rerun = partial(self._budget.forge.rerun, jobs)
            if self._budget.write(change.number, "retry", text, rerun):
                note.retried += tuple(map(retry.job_key, jobs))
                started = True
        return started

    def _note_activity(self, changes: Sequence[Submitted]) -> None:
        """Store in every note when a person was last active anywhere in the stack.

        Each note also gets its present head, and loses its wake-up time.
        """
        moments = []
        for change in changes:
            note, timeline = self._notes[change.number], self._timelines[change.number]
            pushed = note.head is not None and not change.head.startswith(note.head)
            moments.append(stale.last_activity(timeline, self._viewer, note.active, pushed=pushed))
            note.head = change.head[:12]
        for note in self._notes.values():
            note.active, note.wake = max(moments), None

    def _handle_stale(self, changes: Sequence[Submitted], policy: StalePolicy) -> bool:
        """Warn, label, unlabel or close the stack by its age. Return True if closing.

        Each note gets the time at which to look again.
        """
        stack = [(change.pull, self._timelines[change.number]) for change in changes]
        active = max(note.active or 0 for note in self._notes.values())
        plan = stale.plan_stale(stack, policy, self._viewer, active, clock.now())
        forge, write, label = self._context.forge, self._budget.write, policy.label
        for note in self._notes.values():
            note.wake = plan.wake
        for number in (pull.number for pull in plan.unlabel):
            remove = partial(self._budget.forge.remove_label, number, label)
            write(number, "stale", f"remove {label}", remove)
        warning = stale.warning(policy, stacked=len(changes) > 1)
        for number in (pull.number for pull in plan.warn):
            write(number, "stale", "warn", partial(forge.add_comment, number, warning))
        for number in (pull.number for pull in plan.label):
            write(number, "stale", f"add {label}", partial(forge.add_labels, number, [label]))
        for pull in plan.close:
            if not write(pull.number, "stale", "close", partial(forge.close_pull, pull)):
                break
        return bool(plan.close)

    def _report(self, changes: Sequence[Submitted]) -> None:
        """Post or update the comment on each change's checks, and delete duplicates of it.

        A change without checks gets no first comment. The notes record what each report depends on.
        """
        posted = {
            n: own_comments(line, self._viewer, "report") for n, line in self._timelines.items()
        }
        wanted = {c.number for c in changes if current_checks(c) or posted[c.number]}
        if not wanted:
            return
        bot, write = self._context.forge.bot, self._budget.write
        for facts in gather_facts(self._context, self._stack, changes, self._budget.ejections):
            number, body = facts.number, report(facts, self._policy.links)
            self._notes[number].merge_base = (
                facts.merge_base if depends_on_trunks_checks(facts) else None
            )
            self._notes[number].below = facts.below
            if number in wanted and not posted[number]:
                post = partial(self._context.forge.add_comment, number, body)
                write(number, "report", "post", post)
            # Two ticks at once can both post a report, so all but the first are deleted.
            for index, comment in enumerate(posted[number]):
                assert comment.comment_id
                if index:
                    delete = partial(bot.delete_comment, comment.comment_id)
                    write(number, "report", "delete a duplicate", delete)
                elif comment.subject.strip() != body:
                    edit = partial(bot.edit_comment, comment.comment_id, body)
                    write(number, "report", "update", edit)

    def _paths(self, change: Submitted) -> list[str]:
        """Return the paths that the change's patch touches."""
        return self._context.repo.objects.changed_paths(*change.patch)
