"""GitHub as a `ReviewForge`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import msgspec

from stacktool.forge.common import Account
from stacktool.forge.github import documents
from stacktool.forge.github.chores import GitHubChores
from stacktool.forge.github.documents import PAGE, Field
from stacktool.forge.github.nodes import Node, Page, items
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.threads import DiscussionReader
from stacktool.forge.protocol import ReviewForge
from stacktool.stack.pulls import Check, PullRequest
from stacktool.stack.threads import Anchor, Annotation, Discussion, NewReview, Thread

_EVENTS = {"approved": "APPROVE", "changes-requested": "REQUEST_CHANGES", "commented": "COMMENT"}
_SIDES = {"new": "RIGHT", "old": "LEFT"}
_SEARCH = f"""search(query: $query, type: ISSUE, first: 100, after: $after) {{
    {PAGE} nodes {{ ... on PullRequest {{ number }} }}
}}"""
_ANNOTATIONS = """object(oid: $sha) { ... on Commit { statusCheckRollup {
    contexts(first: 100, after: $after) { PAGE nodes { ... on CheckRun {
        databaseId
        annotations(first: 50) { nodes {
            path message annotationLevel location { start { line } }
        } }
    } } }
} } }""".replace("PAGE", PAGE)


class _Found(Node):
    number: int = 0


class _Position(Node):
    line: int


class _Annotation(Node):
    path: str
    message: str
    location: dict[str, _Position]
    annotation_level: str | None = None

    def value(self) -> Annotation:
        """Convert the response to stacktool's `Annotation`."""
        level = (self.annotation_level or "notice").lower()
        return Annotation(self.path, self.location["start"].line, level, self.message)


class _Run(Node):
    database_id: int | None = None
    annotations: Page[_Annotation] | None = None


class _Annotated(Node):
    status_check_rollup: dict[str, Page[_Run]] | None = None


class _Assigned(msgspec.Struct):
    assignees: list[Account] | None = None


class GitHubReview(ReviewForge):
    def __init__(self, reader: Reader) -> None:
        self._reader, self._api = reader, reader.api

    def to_review(self) -> dict[int, bool]:
        """Find others' open pull requests that the viewer reviewed (False) or is asked to.

        A search does not follow a rename, so it is given the repository's present name.
        """
        scope = f"repo:{self._reader.identity.repository.name_with_owner} is:pr is:open -author:@me"
        reviewed = dict.fromkeys(self._search(f"{scope} reviewed-by:@me"), False)
        return reviewed | dict.fromkeys(self._search(f"{scope} review-requested:@me"), True)

    def annotations(self, commits: Collection[str]) -> dict[int, list[Annotation]]:
        """Read the first 50 annotations of each check run on these commits, by the run's id."""
        found: dict[int, list[Annotation]] = {}

        def question(sha: str, after: str | None = None) -> Question:
            """Build the question for one page of a commit's check runs."""

            def take(commit: _Annotated) -> Iterator[Question]:
                """Store the page's annotations by run, and ask for the next page."""
                page = (commit.status_check_rollup or {}).get("contexts", Page())
                for run in page.items:
                    found[run.database_id or 0] = [one.value() for one in items(run.annotations)]
                if page.cursor:
                    yield question(sha, page.cursor)

            field = Field(_ANNOTATIONS, {"sha": ("GitObjectID!", sha), "after": ("String", after)})
            return Question(field, _Annotated, take, 50, may_lack="statusCheckRollup")

        self._reader.ask(map(question, sorted(commits)))
        return found

    def log(self, check: Check) -> str | None:
        """Download the end of a check's log, or return None if it is no job of Actions."""
        return self._api.log(check.run_id) if check.run_id and check.workflow_run_id else None

    def reply(self, pull: PullRequest, thread: Thread, body: str) -> None:
        """Add a comment to a review thread, exactly once."""
        write = documents.write(
            "addPullRequestReviewThreadReply", pullRequestReviewThreadId=thread.key, body=body
        )
        self._create(
            pull,
            write,
            "reply",
            lambda now, me: now.has_gained(pull.discussion, me, body, thread.key),
        )

    def can_resolve(self) -> bool:
        """Return True, since GitHub's API can always resolve a thread."""
        return True

    def resolve(self, pull: PullRequest, thread: Thread, resolved: bool) -> None:
        """Mark a review thread as resolved, or as unresolved."""
        verb = "resolve" if resolved else "unresolve"
        write = documents.write(f"{verb}ReviewThread", threadId=thread.key)
        action = f"{verb} a thread of #{pull.number}"
        self._api.pacer.retry(
            partial(self._mutate, write, action, "contents=write,pull_requests=write")
        )

    def submit(self, pull: PullRequest, review: NewReview) -> None:
        """Submit a review with its comments, exactly once."""
        write = documents.write(
            "addPullRequestReview",
            pullRequestId=pull.id,
            commitOID=review.commit,
            event=_EVENTS[review.verdict],
            body=review.body or None,
            threads=[{"body": one.body, **_place(one.anchor)} for one in review.comments],
        )
        self._create(pull, write, "take the review", lambda now, me: now.has_review(me, review))

    def assign(self, pull: PullRequest, logins: Sequence[str]) -> list[str]:
        """Add these assignees to the pull request, and return who is assigned now."""
        path, action = f"issues/{pull.number}/assignees", f"assign #{pull.number}"
        response = self._api.call("POST", path, {"assignees": list(logins)})
        return [one.login for one in self._api.expect(response, _Assigned, action).assignees or ()]

    def workflow_run(self, check: Check) -> int | None:
        """Return the id of the workflow run that the check is a job of, if it is one."""
        return check.workflow_run_id

    def rerun(self, pull: PullRequest, checks: Sequence[Check]) -> None:
        """Run these failed jobs of one workflow run again."""
        GitHubChores(self._reader).rerun(checks)

    def _search(self, query: str) -> Iterator[int]:
        """Yield the numbers of the pull requests that a search query finds, from all pages."""
        after: str | None = None
        while True:
            field = Field(_SEARCH, {"query": ("String!", query), "after": ("String", after)})
            page = self._reader.at_root(field, Page[_Found], "search pull requests") or Page()
            yield from (one.number for one in page.items if one.number)
            if not (after := page.cursor):
                return

    def _create(
        self, pull: PullRequest, write: Field, verb: str, is_in: Callable[[Discussion, str], bool]
    ) -> None:
        """Send a mutation that posts something, and never post it twice.

        After a lost response, `is_in` is asked whether the viewer's post is in the discussion
        already.
        """

        def has_arrived() -> bool:
            """Read the discussion, and return whether an earlier try has posted it."""
            found = DiscussionReader(pull.number, "whole")
            self._reader.ask([found.question()])
            return is_in(found.value(self._reader), self._reader.identity.viewer.name)

        def attempt() -> None:
            """Send the mutation once, counting it against the limit on creations."""
            self._api.pacer.make_room(1)
            try:
                self._mutate(write, f"{verb} on #{pull.number}", "pull_requests=write")
            finally:
                self._api.pacer.count_creations(1)

        self._api.pacer.once(attempt, has_arrived)

    def _mutate(self, write: Field, action: str, need: str) -> None:
        """Send one mutation once, and raise if it fails. `need` is the permission that it takes."""
        answer = self._api.graphql(documents.mutation("Review", [write]))
        if answer.transient:
            raise answer.transient
        if answer.problems:
            raise self._api.graphql_error(answer.problems, action, need=need)


def _place(anchor: Anchor) -> dict[str, object]:
    """Return the fields by which GitHub places a review comment on a line or a range."""
    place = {"path": anchor.path, "line": anchor.last, "side": _SIDES[anchor.side]}
    start = {"startLine": anchor.first, "startSide": _SIDES[anchor.first_side]}
    return {**place, **(start if anchor.first else {})}
