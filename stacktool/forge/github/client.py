"""The `Client` for GitHub: github.com, data residency and Enterprise Server alike.

GraphQL serves whatever concerns a whole stack, because it can do so in one request. REST serves
single writes, where names can stand in for ids and the status code tells refusals apart.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from urllib.parse import urlencode

import msgspec

from stacktool.errors import Denied
from stacktool.forge.common import BaseClient
from stacktool.forge.github import actions, branches, merges, people, questions, views, writes
from stacktool.forge.github.api import Api
from stacktool.forge.github.checks import CheckedCommit
from stacktool.forge.github.past import GitHubPast, past_reviews
from stacktool.forge.github.reader import Reader
from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.github.responses import Issue
from stacktool.forge.github.stacks import GitHubStacks
from stacktool.forge.protocol import (
    BotForge,
    ChoresForge,
    Comment,
    DirectMerge,
    NewPull,
    PastReview,
    PullEdit,
    Query,
    ReviewForge,
    Secrets,
)
from stacktool.forge.tokens import Token
from stacktool.progress import Progress
from stacktool.stack.branches import BranchUse
from stacktool.stack.pulls import Check, Permission, PullRequest, View


class _Label(msgspec.Struct):
    name: str


class GitHub(BaseClient):
    """One repository on GitHub. `protocol.py` documents each method."""

    api: Api
    _unfit_reviewer = (422,)

    def __init__(
        self, remote: GitHubRemote, token: Callable[[], Token], progress: Progress
    ) -> None:
        self.api = Api(remote, token, progress)
        self.reader = Reader(self.api)
        self._comments = writes.Comments(self.reader)

    @cached_property
    def past(self) -> GitHubPast:
        return GitHubPast(self.reader)

    @cached_property
    def stacks(self) -> GitHubStacks:
        return GitHubStacks(self.reader)

    @cached_property
    def bot(self) -> BotForge:
        from stacktool.forge.github.bot import GitHubBot

        return GitHubBot(self.reader)

    @cached_property
    def chores(self) -> ChoresForge:
        from stacktool.forge.github.chores import GitHubChores

        return GitHubChores(self.reader)

    @cached_property
    def review(self) -> ReviewForge:
        from stacktool.forge.github.review import GitHubReview

        return GitHubReview(self.reader)

    @cached_property
    def secrets(self) -> Secrets:
        return actions.GitHubSecrets(self.api)

    def read(self, query: Query) -> View:
        """Read the repository, and whatever else the query asks for, in batched GraphQL."""
        return views.read(self.reader, query)

    @property
    def points(self) -> int:
        return self.reader.points

    def glance(self, pulls: Collection[int], branches: Collection[str]) -> str:
        return views.glance(self.reader, pulls, branches)

    def branch_uses(self, names: Collection[str]) -> dict[str, BranchUse]:
        """Return for each branch how it is protected, and the pull requests from and into it."""
        return branches.branch_uses(self.reader, names)

    def opened_by(self, login: str) -> set[int]:
        """Return the numbers of one author's open pull requests.

        This uses REST, since GraphQL filters by author only in its search, whose index lags.
        """
        query = urlencode({"creator": login, "state": "open", "per_page": 100})
        first = self.api.call("GET", f"issues?{query}")
        issues = self.api.items(first, Issue, "list the pull requests")
        return {issue.number for issue in issues if issue.pull_request}

    def labels(self) -> list[str]:
        first = self.api.call("GET", "labels?per_page=100")
        return [label.name for label in self.api.items(first, _Label, "list the labels")]

    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        return writes.create_pulls(self.reader, pulls)

    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        writes.edit_pulls(self.reader, edits)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            response = self.api.call("POST", f"issues/{number}/labels", {"labels": list(labels)})
            self.api.expect(response, object, f"label #{number}")

    def close_pull(self, pull: PullRequest) -> None:
        merges.close_pull(self.reader, pull)

    def comments(self, number: int) -> list[Comment]:
        return self._comments.read(number)

    def reviews(self, number: int) -> list[PastReview]:
        """Return every review that was submitted on a pull request, oldest first."""
        return past_reviews(self.reader, number)

    def add_comment(self, number: int, body: str) -> Comment:
        return self._comments.add(number, body)

    def merge_pull(self, pull: PullRequest, *, head: str, how: DirectMerge) -> str:
        """Merge a pull request if its head is still `head`, and return the commit it landed as."""
        return merges.merge_pull(self.reader, pull, head, how)

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        """Put a pull request in the merge queue, if its head is still `head`."""
        merges.enqueue_pull(self.reader, pull, head=head)

    def dequeue_pull(self, pull: PullRequest) -> bool:
        """Take a pull request out of the merge queue. Return False if the queue has merged it."""
        return merges.dequeue_pull(self.reader, pull)

    def commit_checks(self, sha: str) -> list[Check]:
        commit = CheckedCommit(oid=sha)
        self.reader.ask([questions.checks(commit)])
        return views.visible_checks(self.api, commit)

    def disabled_workflows(self) -> frozenset[str] | None:
        return actions.disabled_workflows(self.api)

    def permission(self, login: str) -> Permission:
        """Return the access that a login has to the repository."""
        return people.permission(self.api, login)

    def team_members(self, team: str) -> frozenset[str] | None:
        return people.team_members(self.api, team)

    def login_for_email(self, email: str) -> str | None:
        return people.login_for_email(self.api, email)

    def void_owners(self, commit: str, names: Collection[str]) -> set[str]:
        """Return those of these names that GitHub calls unknown owners in a commit's CODEOWNERS."""
        return people.unknown_owners(self.api, commit).intersection(names)

    def probe(self, sha: str) -> list[Denied]:
        """Return an error for each permission that stacktool needs and the token lacks."""
        return list(people.probe(self.api, sha))
