"""Issues and pull requests, and all that hangs on them."""

from typing import Any

from stacktool.sandbox.graphql.commits import rollup
from stacktool.sandbox.graphql.repositories import merge_queue
from stacktool.sandbox.graphql.timeline import timeline
from stacktool.sandbox.graphql.views import Object, ObjectAt, RefAt, View, branch_at, object_at
from stacktool.sandbox.model import merging, protection, queue, records
from stacktool.sandbox.model.issues import REACTIONS
from stacktool.sandbox.model.owners import code_owners
from stacktool.sandbox.model.state import RepositoryState


class Issue(View[records.Issue]):
    def closed(self) -> bool:
        return self.it.state != "open"

    def labels(self) -> list[records.Label]:
        return [self.it.repo.labels[name.lower()] for name in self.it.labels]

    def comments(self, order_by: Object | None = None) -> list[records.Comment]:
        if order_by is None:
            return self.it.comments
        ordered = sorted(self.it.comments, key=lambda comment: comment.updated_at)
        return ordered[::-1] if order_by["direction"] == "DESC" else ordered


class PullRequest(Issue):
    it: records.Pull

    def author_association(self) -> str:
        return self.it.repo.association(self.it.author)

    def viewer_did_author(self) -> bool:
        return self.it.author == self.me

    def viewer_can_update(self) -> bool:
        return self.viewer_did_author() or self.it.repo.allows(self.me, "write")

    def viewer_can_merge_as_admin(self) -> bool:
        applying = self.it.repo.rules_for(self.it.governing_branch)
        return bool(applying) and all(self.it.repo.may_bypass(r, self.me) for r in applying)

    def merged(self) -> bool:
        return self.it.state == "merged"

    def locked(self) -> bool:
        return False

    def auto_merge_request(self) -> None:
        return None

    def merge_commit(self) -> ObjectAt | None:
        return object_at(self.it.repo, self.it.merge_sha)

    def base_ref(self) -> RefAt | None:
        return branch_at(self.it.repo, self.it.base)

    def head_ref(self) -> RefAt | None:
        return branch_at(self.it.head_repo, self.it.head)

    def head_ref_oid(self) -> str:
        pull = self.it
        follows = pull.state == "merged" and pull.repo.settings.merged_head_follows_branch
        return (follows and pull.head_repo.tip(pull.head)) or pull.head_sha

    def head_repository(self) -> RepositoryState:
        return self.it.head_repo

    def head_repository_owner(self) -> records.User | Object:
        return self.account(self.it.head_repo.owner)

    def is_cross_repository(self) -> bool:
        return self.it.head_repo is not self.it.repo

    def additions(self) -> int:
        return sum(file.additions for file in self.it.changed_files)

    def deletions(self) -> int:
        return sum(file.deletions for file in self.it.changed_files)

    def changed_files(self) -> int:
        return len(self.it.changed_files)

    def files(self) -> list[Object]:
        return [
            {**vars(file), "change_type": file.status.replace("removed", "deleted")}
            for file in self.it.changed_files[:3000]
        ]

    def commits(self) -> list[Object]:
        return [{"commit": ObjectAt(self.it.repo, c.sha)} for c in self.it.commits[-250:]]

    def mergeable(self) -> str:
        return {True: "mergeable", False: "conflicting", None: "unknown"}[
            merging.mergeable(self.it)
        ]

    def merge_state_status(self) -> str:
        return merging.merge_state(self.it, self.me)

    def status_check_rollup(self) -> Object | None:
        return rollup(self.it.repo, self.it.head_sha)

    def is_in_merge_queue(self) -> bool:
        return self.it.queue_entry is not None

    def is_merge_queue_enabled(self) -> bool:
        return self.merge_queue() is not None

    def merge_queue(self) -> Object | None:
        return merge_queue(self.it.repo, self.it.governing_branch)

    def merge_queue_entry(self) -> records.QueueEntry | None:
        return self.it.queue_entry

    def stack_entry(self) -> Object | None:
        return _stack_entry(self.it)

    def review_decision(self) -> str | None:
        return protection.review_decision(self.it)

    def reviews(self, author: str = "", states: list[str] | None = None) -> list[records.Review]:
        pending = filter(None, [self.it.pending_reviews.get(self.me)])
        reviews = (r for r in (*self.it.reviews, *pending) if author in ("", r.author))
        return [review for review in reviews if states is None or review.state in states]

    def latest_reviews(self) -> list[records.Review]:
        return list({review.author: review for review in self.it.reviews}.values())

    def latest_opinionated_reviews(self, writers_only: bool) -> list[records.Review]:
        return protection.opinions(self.it, writers_only=writers_only)

    def viewer_latest_review(self) -> records.Review | None:
        return next(reversed(self.reviews(self.me)), None)

    def review_requests(self) -> list[Object]:
        names = self.it.requested_reviewers
        owners = {owner for owners in code_owners(self.it) for owner in owners} if names else set()
        return [{"requested_reviewer": name, "as_code_owner": name in owners} for name in names]

    def review_threads(self) -> list[records.Thread]:
        return [thread for thread in self.it.threads if thread.seen_by(self.me)]

    def assignees(self) -> list[records.User]:
        return [self.site.add_user(login) for login in self.it.assignees]

    def user_content_edits(self) -> list[Object]:
        """Return the description's versions, newest first. Each `diff` is a whole text."""
        return [
            {"id": f"UCE_{self.it.id}_{index}", "editor": who, "edited_at": when, "diff": text}
            for index, (who, when, text) in enumerate(self.it.versions)
        ][::-1]

    def timeline_items(self, **filters: Any) -> list[records.Record | Object]:
        return timeline(self.it, **filters)


class IssueComment(View[records.Comment]):
    def author_association(self) -> str:
        return self.it.issue.repo.association(self.it.author)

    def viewer_did_author(self) -> bool:
        return self.it.author == self.me

    def includes_created_edit(self) -> bool:
        return self.it.editor is not None

    def is_minimized(self) -> bool:
        return False

    def pull_request(self) -> records.Pull | None:
        return self.it.issue if isinstance(self.it.issue, records.Pull) else None

    def reactions(self, content: str = "") -> list[records.Reaction]:
        return [r for r in self.it.reactions if content in ("", REACTIONS[r.content])]

    def reaction_groups(self) -> list[Object]:
        mine = {reaction.content for reaction in self.it.reactions if reaction.author == self.me}
        return [
            {"content": REACTIONS[name], "viewer_has_reacted": name in mine} for name in REACTIONS
        ]


class Reaction(View[records.Reaction]):
    def content(self) -> str:
        return REACTIONS[self.it.content]

    def user(self) -> str:
        return self.it.author


class PullRequestReview(View[records.Review]):
    def submitted_at(self) -> float | None:
        return None if self.it.state == "PENDING" else self.it.created_at

    def commit(self) -> ObjectAt:
        return ObjectAt(self.it.pull.repo, self.it.sha)

    def author_association(self) -> str:
        return self.it.pull.repo.association(self.it.author)

    def author_can_push_to_repository(self) -> bool:
        return self.it.pull.repo.allows(self.it.author, "write")

    def viewer_did_author(self) -> bool:
        return self.it.author == self.me


class PullRequestStack(View[records.Stack]):
    def size(self) -> int:
        return len(self.it.pulls)

    def entries(self) -> list[Object | None]:
        return [_stack_entry(pull) for pull in self.it.pulls]


class MergeQueueEntry(View[records.QueueEntry]):
    def position(self) -> int:
        waiting = self.it.pull.repo.queue
        return waiting.index(self.it) + 1 if self.it in waiting else 0

    def state(self) -> str:
        return queue.state(self.it)

    def estimated_time_to_merge(self) -> None:
        return None

    def base_commit(self) -> ObjectAt | None:
        return object_at(self.it.pull.repo, self.it.parent)

    def head_commit(self) -> ObjectAt | None:
        return object_at(self.it.pull.repo, self.it.sha)


def _stack_entry(pull: records.Pull) -> Object | None:
    if pull.stack is None:
        return None
    return {"position": pull.stack.pulls.index(pull) + 1, "pull_request": pull, "stack": pull.stack}
