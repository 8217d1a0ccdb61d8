"""Mutations. They run one after another, and a failed one neither stops nor undoes the others."""

from collections.abc import Sequence
from typing import Any, TypeVar

from stacktool.sandbox.graphql.accounts import Query, repository_of
from stacktool.sandbox.graphql.paging import cursor
from stacktool.sandbox.graphql.views import Object, View
from stacktool.sandbox.model import issues, merging, pulls, queue, refs, reviews, stacks, threads
from stacktool.sandbox.model.records import Comment, Issue, Label, Pull, Record, Team, Thread, User
from stacktool.sandbox.model.refusals import Invalid, Refusal
from stacktool.sandbox.model.state import RepositoryState

R = TypeVar("R", bound=Record)


class Mutation(View[None]):
    def create_pull_request(
        self,
        repository_id: str,
        base_ref_name: str,
        head_ref_name: str,
        head_repository_id: str = "",
        **options: Any,
    ) -> Object:
        repo = self._find(repository_id, RepositoryState, "read")
        if head_repository_id:
            options["head_repo"] = self._find(head_repository_id, RepositoryState, "read")
        pull = pulls.open_pull(repo, self.me, base=base_ref_name, head=head_ref_name, **options)
        return {"pull_request": pull}

    def update_pull_request(
        self,
        pull_request_id: str,
        base_ref_name: str | None = None,
        state: str = "",
        label_ids: list[str] | None = None,
        **text: str,
    ) -> Object:
        pull = self._own(pull_request_id, Pull)
        pulls.update(pull, self.me, base=base_ref_name, state=state.lower(), **text)
        if label_ids is not None:
            pull.repo.require(self.me, "triage")
            issues.set_labels(pull, self.me, self._labels(label_ids))
        return {"pull_request": pull}

    def close_pull_request(self, pull_request_id: str) -> Object:
        return self.update_pull_request(pull_request_id, state="closed")

    def reopen_pull_request(self, pull_request_id: str) -> Object:
        return self.update_pull_request(pull_request_id, state="open")

    def merge_pull_request(
        self,
        pull_request_id: str,
        merge_method: str = "merge",
        expected_head_oid: str | None = None,
        commit_headline: str | None = None,
        commit_body: str | None = None,
    ) -> Object:
        pull, method = self._find(pull_request_id, Pull, "write"), merge_method.lower()
        stacks.refuse_if_stacked(pull)
        merging.merge(
            pull, self.me, method, sha=expected_head_oid, title=commit_headline, body=commit_body
        )
        return {"pull_request": pull}

    def convert_pull_request_to_draft(self, pull_request_id: str) -> Object:
        pulls.set_draft(pull := self._own(pull_request_id, Pull), self.me, True)
        return {"pull_request": pull}

    def mark_pull_request_ready_for_review(self, pull_request_id: str) -> Object:
        pulls.set_draft(pull := self._own(pull_request_id, Pull), self.me, False)
        return {"pull_request": pull}

    def enqueue_pull_request(
        self, pull_request_id: str, expected_head_oid: str | None = None, jump: bool = False
    ) -> Object:
        pull = self._find(pull_request_id, Pull, "write")
        stacks.refuse_if_stacked(pull)
        return {"merge_queue_entry": queue.enqueue(pull, self.me, expected_head_oid, jump=jump)}

    def dequeue_pull_request(self, id: str) -> Object:
        pull = self._find(id, Pull, "write")
        if (entry := pull.queue_entry) is None:
            raise Invalid("The pull request is not in the merge queue")
        pulls.leave_queue(pull, self.me, "MANUAL")
        return {"merge_queue_entry": entry}

    def request_reviews(
        self, pull_request_id: str, union: bool = False, **ids: list[str]
    ) -> Object:
        users = [self.site.node(node_id, User).login for node_id in ids.get("user_ids", [])]
        teams = [self.site.node(node_id, Team).full_name for node_id in ids.get("team_ids", [])]
        return self.request_reviews_by_login(pull_request_id, union, users=users, teams=teams)

    def request_reviews_by_login(
        self, pull_request_id: str, union: bool = False, **groups: list[str]
    ) -> Object:
        pull = self._find(pull_request_id, Pull, "triage")
        names = [name for group in groups.values() for name in group]
        others = [r for r in pull.requested_reviewers if r.lower() not in map(str.lower, names)]
        reviews.request(pull, self.me, names)
        if not union:
            reviews.withdraw(pull, self.me, others)
        return {"pull_request": pull}

    def add_pull_request_review(
        self,
        pull_request_id: str,
        event: str = "",
        body: str = "",
        commit_oid: str | None = None,
        **more: list[Object],
    ) -> Object:
        pull, state = self._find(pull_request_id, Pull, "read"), reviews.STATES.get(event)
        self.site.limits.create(self.me, self.site.clock.now())
        drafts = [
            {key.replace("L", "_l").replace("S", "_s"): value for key, value in draft.items()}
            for draft in more.get("threads", [])
        ]
        return {
            "pull_request_review": threads.review(pull, self.me, state, body, commit_oid, drafts)
        }

    def submit_pull_request_review(
        self, event: str, pull_request_id: str = "", body: str = ""
    ) -> Object:
        pull, state = self._find(pull_request_id, Pull, "read"), reviews.STATES[event]
        return {"pull_request_review": threads.submit_pending(pull, self.me, state, body)}

    def add_pull_request_review_thread_reply(
        self, pull_request_review_thread_id: str, body: str
    ) -> Object:
        thread = self._find(pull_request_review_thread_id, Thread, "read")
        self.site.limits.create(self.me, self.site.clock.now())
        return {"comment": threads.comment(thread, self.me, body)}

    def resolve_review_thread(self, thread_id: str) -> Object:
        threads.resolve(thread := self._find(thread_id, Thread, "read"), self.me, True)
        return {"thread": thread}

    def unresolve_review_thread(self, thread_id: str) -> Object:
        threads.resolve(thread := self._find(thread_id, Thread, "read"), self.me, False)
        return {"thread": thread}

    def add_comment(self, subject_id: str, body: str) -> Object:
        issue = self._find(subject_id, Issue, "read")
        self.site.limits.create(self.me, self.site.clock.now())
        comment = issues.add_comment(issue, self.me, body)
        edge = {"node": comment, "cursor": cursor(len(issue.comments) - 1)}
        return {"comment_edge": edge, "subject": issue}

    def update_issue_comment(self, id: str, body: str) -> Object:
        issues.edit_comment(comment := self._own(id, Comment), self.me, body)
        return {"issue_comment": comment}

    def delete_issue_comment(self, id: str) -> Object:
        issues.delete_comment(self._own(id, Comment), self.me)
        return {}

    def add_reaction(self, subject_id: str, content: str) -> Object:
        comment = self._find(subject_id, Comment, "read")
        name = next(name for name, member in issues.REACTIONS.items() if member == content)
        return {"reaction": issues.react(comment, self.me, name), "subject": comment}

    def add_labels_to_labelable(self, labelable_id: str, label_ids: Sequence[str] = ()) -> Object:
        issue = self._find(labelable_id, Issue, "triage")
        issues.add_labels(issue, self.me, self._labels(label_ids))
        return {"labelable": issue}

    def remove_labels_from_labelable(self, labelable_id: str, label_ids: list[str]) -> Object:
        issue = self._find(labelable_id, Issue, "triage")
        issues.remove_labels(issue, self.me, self._labels(label_ids))
        return {"labelable": issue}

    def update_refs(self, repository_id: str, ref_updates: list[Object]) -> Object:
        repo = self._find(repository_id, RepositoryState, "write")
        targets = {}
        for update in ref_updates:
            ref, new = update["name"], update["afterOid"] if update["afterOid"].strip("0") else None
            if update.get("beforeOid") not in (None, repo.bare.refs.get(ref, repo.objects.zero)):
                raise Refusal(422, f"{ref} does not point to {update['beforeOid']}.")
            refs.check_api_update(
                repo, self.me, ref, new, self.request.access, force=bool(update.get("force"))
            )
            targets[ref] = new
        refs.move(repo, self.me, targets)
        return {}

    def _labels(self, ids: Sequence[str]) -> list[str]:
        return [self.site.node(node_id, Label).name for node_id in ids]

    def _find(self, node_id: str, kind: type[R], role: str) -> R:
        """Return the record with this node id, if the caller has `role` in its repository."""
        if repo := repository_of(Query(self.request, None).node(node_id)):
            repo.require(self.me, role)
        return self.site.node(node_id, kind)

    def _own(self, node_id: str, kind: type[R]) -> R:
        """Return the record with this node id, if the caller is its author or has write access."""
        mine = getattr(self.site.nodes.get(node_id), "author", None) == self.me
        return self._find(node_id, kind, "read" if mine else "write")
