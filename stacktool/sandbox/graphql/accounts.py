"""The root of a query, and users and teams."""

from typing import Any

from stacktool.sandbox.graphql.views import Object, View
from stacktool.sandbox.model import checks, records
from stacktool.sandbox.model.refusals import NotFound
from stacktool.sandbox.model.state import RepositoryState

_NODES = (
    RepositoryState,
    records.User,
    records.Team,
    records.Label,
    records.Issue,
    records.Comment,
    records.Review,
    records.Thread,
    records.ReviewComment,
    records.QueueEntry,
    checks.Check,
    checks.CheckSuite,
    checks.Status,
)


def repository_of(record: Any) -> RepositoryState | None:
    """Return the repository that a record belongs to, if any."""
    if record is None or isinstance(record, RepositoryState):
        return record
    parents = (getattr(record, name, None) for name in ("repo", "issue", "pull", "suite"))
    return repository_of(next(filter(None, parents), None))


def _fits(pull: records.Pull, qualifier: str, value: str) -> bool:
    """Return whether a pull request matches one search qualifier, such as `author:ann`."""
    return {
        "repo": True,
        "is": value in ("pr", pull.state),
        "author": pull.author == value,
        "reviewed-by": any(review.author == value for review in pull.reviews),
        "review-requested": any(pull.repo.includes(r, value) for r in pull.requested_reviewers),
    }.get(qualifier, False)


class Query(View[None]):
    def viewer(self) -> records.User:
        return self.request.viewer

    def user(self, login: str) -> records.User:
        user = self.site.users.get(login.lower())
        if user is None or user.is_bot:
            raise NotFound(f"Could not resolve to a User with the login of '{login}'.")
        return user

    def organization(self, login: str) -> Object:
        names = (*self.site.teams, *self.site.repositories)
        account = self.account(login)
        if isinstance(account, dict) and any(n.startswith(f"{login.lower()}/") for n in names):
            return account
        raise NotFound(f"Could not resolve to an Organization with the login of '{login}'.")

    def repository(self, owner: str, name: str, follow_renames: bool) -> RepositoryState:
        full_name = f"{owner}/{name}"
        repo = self.site.find_repository(full_name, self.request.viewer, self.request.access)
        if not follow_renames and repo.full_name.lower() != full_name.lower():
            raise NotFound(f"Could not resolve to a Repository with the name '{full_name}'.")
        self.request.seen.append(repo)
        return repo

    def node(self, id: str) -> records.Record:
        record = self.site.nodes.get(id)
        repo = repository_of(record)
        if not isinstance(record, _NODES) or (repo and not repo.allows(self.me, "read")):
            raise NotFound(f"Could not resolve to a node with the global id of '{id}'.")
        if repo:
            self.request.seen.append(repo)
        return record

    def nodes(self, ids: list[str]) -> list[records.Record | NotFound]:
        found: list[records.Record | NotFound] = []
        for node_id in ids:
            try:
                found.append(self.node(node_id))
            except NotFound as error:
                found.append(error)
        return found

    def search(self, query: str, type: str) -> list[records.Pull]:
        """Search one repository's pull requests, newest first, by author, state or reviewer."""
        terms = [term.replace("@me", self.me).partition(":")[::2] for term in query.split()]
        try:
            owner, _, name = dict(terms).get("repo", "").partition("/")
            repo = self.repository(owner, name, follow_renames=False)
        except NotFound:
            return []
        pulls = reversed(repo.pulls.values())
        return [
            p for p in pulls if all(_fits(p, k.lstrip("-"), v) != (k[0] == "-") for k, v in terms)
        ]

    def rate_limit(self, dry_run: bool) -> Object:
        budget = self.site.limits.budget(self.me, "graphql", self.site.clock.now())
        counts = {"limit": budget.limit, "used": budget.used, "remaining": budget.remaining}
        size = {"cost": self.request.cost, "node_count": self.request.node_count}
        return {**counts, **size, "reset_at": budget.reset}


class User(View[records.User]):
    def name(self) -> str:
        return self.it.login.capitalize()

    def url(self) -> str:
        return f"{self.site.url}/{self.it.login}"


class Bot(View[records.User]):
    def login(self) -> str:
        """Return the App's login without the `[bot]` that REST adds."""
        return self.it.login.removesuffix("[bot]")

    def url(self) -> str:
        return f"{self.site.url}/apps/{self.login()}"


class Organization(View[Object]):
    def url(self) -> str:
        return f"{self.site.url}/{self.it['login']}"

    def team(self, slug: str) -> records.Team | None:
        return self.site.teams.get(f"{self.it['login']}/{slug}".lower())

    def teams(self, query: str = "") -> list[records.Team]:
        prefix = f"{self.it['login'].lower()}/"
        teams = (team for name, team in self.site.teams.items() if name.startswith(prefix))
        return [team for team in teams if query.lower() in team.slug.lower()]


class Team(View[records.Team]):
    def name(self) -> str:
        return self.it.slug

    def combined_slug(self) -> str:
        return self.it.full_name

    def organization(self) -> Object:
        return {"id": f"O_{self.it.organization}", "login": self.it.organization}

    def members(self, membership: str) -> list[records.User]:
        return [self.site.add_user(login) for login in self.it.members]
