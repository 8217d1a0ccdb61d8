"""GitHub as a `Forge`: github.com, data residency and Enterprise Server alike.

GraphQL serves whatever concerns a whole stack, because it can do so in one request. REST serves
single writes, where names can stand in for ids and the status code tells refusals apart.
"""

from collections.abc import Callable, Collection, Sequence

from stacktool.errors import Denied, UsageError
from stacktool.forge.github import merges, people, permissions, probes, questions, reads, writes
from stacktool.forge.github.api import Api
from stacktool.forge.github.checks import Checks
from stacktool.forge.github.comments import Comments
from stacktool.forge.github.failures import words_of
from stacktool.forge.github.nodes import Page
from stacktool.forge.github.past import GitHubPast
from stacktool.forge.github.reader import Reader
from stacktool.forge.github.reviews import past_reviews
from stacktool.forge.github.stacks import GitHubStacks
from stacktool.forge.protocol import Capabilities, Comment, NewPull, PastReview, PullEdit, Query
from stacktool.forge.remote import Remote
from stacktool.forge.tokens import Token
from stacktool.progress import Progress
from stacktool.stack.pulls import Check, MergeStyle, Permission, Project, PullRequest, View


class GitHub:
    capabilities = Capabilities()

    def __init__(self, remote: Remote, token: Callable[[], Token], progress: Progress) -> None:
        """`token` is called for every request, so that it can renew one that expires."""
        self.api = Api(remote, token, progress)
        self.reader = Reader(self.api)
        self.stacks = GitHubStacks(self.reader, progress)
        self.past = GitHubPast(self.reader)
        self._comments = Comments(self.reader)

    def pull_number(self, url: str, project: Project | None = None) -> int | None:
        return self.api.remote.pull_number(url, project.url if project else None)

    def read(self, query: Query) -> View:
        return reads.read(self.reader, query)

    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        return writes.create_pulls(self.reader, pulls)

    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        writes.edit_pulls(self.reader, edits)

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        if not reviewers:
            return
        names = [name.removeprefix("@") for name in reviewers]
        teams = [name.partition("/") for name in names if "/" in name]
        owner = self.reader.name.partition("/")[0]
        # GitHub takes a team's slug alone, and would ask this organisation's team of that name.
        said = [
            f"{org}/{slug} is not a team of {owner}"
            for org, _, slug in teams
            if org.lower() != owner.lower()
        ]
        if not said:
            request = {
                "reviewers": [name for name in names if "/" not in name],
                "team_reviewers": [slug for _, _, slug in teams],
            }
            path = f"/repos/{self.reader.name}/pulls/{pull.number}/requested_reviewers"
            response = self.api.call("POST", path, request)
            if response.status != 422:
                self.api.expect(response, object, f"request reviews of #{pull.number}")
                return
            said = words_of(response)
        raise UsageError(
            f"cannot ask {', '.join(names)} to review #{pull.number}",
            details=said,
            hint="Name logins and ORG/TEAM teams that have access, and not the author.",
        )

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            path = f"/repos/{self.reader.name}/issues/{number}/labels"
            response = self.api.call("POST", path, {"labels": list(labels)})
            self.api.expect(response, object, f"label #{number}")

    def close_pull(self, pull: PullRequest) -> None:
        merges.close_pull(self.reader, pull)

    def comments(self, number: int) -> list[Comment]:
        return self._comments.read(number)

    def reviews(self, number: int) -> list[PastReview]:
        return past_reviews(self.reader, number)

    def add_comment(self, number: int, body: str) -> Comment:
        return self._comments.add(number, body)

    def merge_pull(
        self,
        pull: PullRequest,
        *,
        head: str,
        style: MergeStyle,
        title: str,
        body: str,
        bypass: bool = False,
    ) -> str:
        return merges.merge_pull(self.reader, pull, head=head, style=style, title=title, body=body)

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        merges.enqueue_pull(self.reader, pull, head=head)

    def commit_checks(self, sha: str) -> list[Check]:
        found: Checks = Page()
        self.reader.ask([questions.checks(sha, found)])
        if None in found.nodes:
            raise self.api.denial(f"read the checks of {sha[:7]}", (), permissions.CHECKS)
        return [check.value() for check in found.items]

    def permission(self, login: str) -> Permission:
        return people.permission(self.reader, login)

    def team_members(self, team: str) -> frozenset[str] | None:
        return people.team_members(self.reader, team)

    def login_for_email(self, email: str) -> str | None:
        return people.login_for_email(self.reader, email)

    def void_owners(self, commit: str, names: Collection[str]) -> set[str]:
        return people.unknown_owners(self.reader, commit).intersection(names)

    def probe(self, sha: str) -> list[Denied]:
        return list(probes.probe(self.reader, sha))

    def close(self) -> None:
        self.api.close()
