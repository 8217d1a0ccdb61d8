"""The `Client` for Gitea, which has no merge queue, native stacks or safe store of secrets."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial

from stacktool.forge.common import BaseClient
from stacktool.forge.gitea import merges, verdicts, views, writes
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.past import GiteaPast
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.pulls import all_labels, all_open, branch_uses, conversation
from stacktool.forge.gitea.responses import MAX_TITLE
from stacktool.forge.protocol import (
    BotForge,
    Capabilities,
    ChoresForge,
    Comment,
    DirectMerge,
    NewPull,
    PastReview,
    PullEdit,
    Query,
    ReviewForge,
)
from stacktool.forge.remote import Remote
from stacktool.forge.tokens import Token
from stacktool.progress import Progress
from stacktool.stack.branches import BranchUse
from stacktool.stack.pulls import Check, Permission, PullRequest, View


class Gitea(BaseClient):
    """One repository on Gitea or Forgejo. `protocol.py` documents each method."""

    api: Api
    capabilities = Capabilities(
        marks_reachable_merged=False,
        expands_references=False,
        max_title=MAX_TITLE,
    )
    _unfit_reviewer = (404, 422)

    def __init__(self, remote: Remote, token: Callable[[], Token], progress: Progress) -> None:
        self.api = Api(remote, token, progress)
        self._retry = self.api.pacer.retry
        self._people = People(self.api)
        self._notes = views.Notes(self.api)

    @cached_property
    def past(self) -> GiteaPast:
        return GiteaPast(self.api)

    @cached_property
    def bot(self) -> BotForge:
        from stacktool.forge.gitea.bot import GiteaBot

        return GiteaBot(self.api)

    @cached_property
    def chores(self) -> ChoresForge:
        from stacktool.forge.gitea.chores import GiteaChores

        return GiteaChores(self.api, self.read)

    @cached_property
    def review(self) -> ReviewForge:
        from stacktool.forge.gitea.review import GiteaReview

        return GiteaReview(self.api, self._people)

    def read(self, query: Query) -> View:
        """Read the repository, and whatever else the query asks for, in waves of small requests."""
        return views.read(self.api, self._people, self._notes, query)

    def branch_uses(self, names: Collection[str]) -> dict[str, BranchUse]:
        """Return for each branch how it is protected, and the pull requests from and into it."""
        return branch_uses(self.api, names)

    def opened_by(self, login: str) -> set[int]:
        """Return the numbers of one author's open pull requests."""

        def attempt() -> set[int]:
            """List the open pull requests once, and keep those of the author."""
            # Older servers ignore the filter.
            found = all_open(self.api, poster=login)
            return {p.number for p in found if p.user and p.user.login.lower() == login.lower()}

        return self._retry(attempt)

    def labels(self) -> list[str]:
        return [label.name for label in self._retry(lambda: all_labels(self.api))]

    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        return [writes.create_pull(self.api, pull) for pull in pulls]

    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        self.api.together(partial(writes.edit_pull, self.api, edit) for edit in edits)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            self._retry(lambda: writes.add_labels(self.api, number, labels))

    def close_pull(self, pull: PullRequest) -> None:
        merges.close_pull(self.api, pull)

    def comments(self, number: int) -> list[Comment]:
        return self._retry(lambda: conversation(self.api, number))

    def reviews(self, number: int) -> list[PastReview]:
        """Return every review that was submitted on a pull request, oldest first."""
        return verdicts.history(self._retry(lambda: verdicts.all_reviews(self.api, number)))

    def add_comment(self, number: int, body: str) -> Comment:
        return writes.add_comment(self.api, self._people, number, body)

    def merge_pull(self, pull: PullRequest, *, head: str, how: DirectMerge) -> str:
        """Merge a pull request if its head is still `head`, and return the commit it landed as."""
        return merges.merge_pull(self.api, pull, head, how)

    def commit_checks(self, sha: str) -> list[Check]:
        return self._retry(lambda: verdicts.checks(self.api, sha))

    def permission(self, login: str) -> Permission:
        """Return the access that a login has to the repository."""
        return self._retry(lambda: self._people.permission(login))

    def team_members(self, team: str) -> frozenset[str] | None:
        return self._retry(lambda: self._people.team_members(team))

    def login_for_email(self, email: str) -> str | None:
        return self._retry(lambda: self._people.login_for_email(email))

    def void_owners(self, commit: str, names: Collection[str]) -> set[str]:
        """Return those of these names from CODEOWNERS that surely cannot write.

        `commit` is unused.
        """
        return self._retry(lambda: self._people.void_owners(names))
