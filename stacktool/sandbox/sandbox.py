"""The sandbox itself: one server, for any number of users and repositories."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from stacktool.sandbox.git.bare import HEADS, BareRepository
from stacktool.sandbox.git.history import History
from stacktool.sandbox.git.objects import Objects
from stacktool.sandbox.git.program import Git
from stacktool.sandbox.git.trees import Contents
from stacktool.sandbox.http.faults import Fault, Latency, Trap
from stacktool.sandbox.http.gateway import Gateway
from stacktool.sandbox.http.server import Server
from stacktool.sandbox.http.traffic import Call
from stacktool.sandbox.http.webhooks import Webhooks
from stacktool.sandbox.model import tokens
from stacktool.sandbox.model.apps import App, create_app
from stacktool.sandbox.model.limits import Limits
from stacktool.sandbox.model.records import Team, User
from stacktool.sandbox.model.site import VERSION, Site
from stacktool.sandbox.model.state import Settings
from stacktool.sandbox.repository import Repository


class Sandbox:
    """A GitHub Enterprise on 127.0.0.1, which serves while it is entered."""

    def __init__(
        self, root: str | Path, tls: bool = False, *, git: str | Path = "git", port: int = 0
    ) -> None:
        self.root = Path(root).resolve()
        self.root.mkdir(parents=True, exist_ok=True)
        self._git = Git(git, self.root)
        self.ca_file = self.root / "ca.pem" if tls else None
        if self.ca_file:
            from stacktool.sandbox.http.certificates import write_certificates

            write_certificates(self.ca_file, self.root / "server.pem")
        self._server = Server(port, self.root / "server.pem" if tls else None)
        self._site = Site()
        self._gateway = Gateway(self._site, self._server.disconnect)
        self.host = self._server.host
        self.url = self._site.url = self._server.url
        self.api_url = self._site.api_url
        self.graphql_url = f"{self.url}/api/graphql"
        self.clock = self._site.clock
        self.traffic = self._gateway.traffic
        self.interceptors = self._gateway.interceptors
        self.webhooks = Webhooks(self._site)

    def __enter__(self) -> Self:
        self._server.start(self._gateway)
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()
        self.webhooks.close()
        for repo in self._site.repositories.values():
            repo.objects.close()
        self._raise_crashes()

    @property
    def latency(self) -> Latency:
        return self._gateway.latency

    @latency.setter
    def latency(self, latency: Latency) -> None:
        self._gateway.latency = latency

    @property
    def limits(self) -> Limits:
        return self._site.limits

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._site.limits = limits

    @property
    def version(self) -> tuple[int, int]:
        """Of Enterprise Server."""
        return self._site.version

    @version.setter
    def version(self, version: tuple[int, int]) -> None:
        """The version of GitHub Enterprise Server that the sandbox plays."""
        self._site.version = version

    def reset(self) -> None:
        """Clears faults, limits, latency, the clock and the logs, for the next test.

        Raises whatever went wrong inside the server or an interceptor since the last time.
        """
        self.interceptors.clear()
        self.latency, self.limits, self.version = Latency(), Limits(), VERSION
        self.clock.reset()
        self.traffic.clear()
        self.webhooks.deliveries.clear()
        self._raise_crashes()

    def trap(self, action: Fault | Callable[[Call], object], **options: Any) -> Trap:
        """Fails the next call, or calls back at it. The options are the fields of `Trap`."""
        trap = Trap(action, **options)
        self.interceptors.append(trap)
        return trap

    def add_user(self, login: str) -> User:
        return self._site.add_user(login)

    def classic_token(self, login: str, scopes: Iterable[str]) -> str:
        return self._site.issue_token(self.add_user(login), tokens.classic(scopes))

    def fine_grained_token(self, login: str, permissions: Mapping[str, str] | None = None) -> str:
        access = tokens.granular("fine-grained", permissions)
        return self._site.issue_token(self.add_user(login), access)

    def revoke_token(self, token: str) -> None:
        self._site.revoke_token(token)

    def add_team(self, full_name: str, members: list[str]) -> Team:
        """Creates the team `org/slug`, or replaces its members."""
        with self._site.lock:
            organization, _, slug = full_name.partition("/")
            team = self._site.teams.get(full_name.lower()) or self._site.register(
                Team(organization=organization, slug=slug, members=[])
            )
            team.members = [self.add_user(member).login for member in members]
            self._site.teams[full_name.lower()] = team
            return team

    def add_app(
        self,
        slug: str,
        webhook_url: str | None = None,
        webhook_secret: str | None = None,
        permissions: Mapping[str, str] | None = None,
    ) -> App:
        with self._site.lock:
            app = create_app(self._site, slug)
            app.webhook_url, app.webhook_secret = webhook_url, webhook_secret
            app.access = tokens.granular("app", permissions)
            return app

    def add_repository(
        self,
        full_name: str,
        default_branch: str = "main",
        files: Contents | None = None,
        *,
        object_format: str = "sha1",
        **settings: Any,
    ) -> Repository:
        """Creates a repository with one commit, or with none if `files` is `{}`."""
        with self._site.lock:
            path = self._next_path()
            history = History(Objects(self._git, path, object_format))
            repo = self._host(full_name, default_branch, path, history, Settings(**settings))
            if files is None:
                files = {"README.md": f"# {repo.name}\n"}
            if files:
                repo.commit(default_branch, "octocat", files, "Initial commit")
                repo.ref_log.clear()
            return repo

    def fork(self, parent: Repository, owner: str, name: str | None = None) -> Repository:
        """Forks a repository for `owner`. A fork with the same owner needs another `name`."""
        with self._site.lock:
            owner = owner if owner == parent.owner else self.add_user(owner).login
            name = f"{owner}/{name or parent.name}"
            settings = Settings(private=parent.settings.private)
            path = self._next_path()
            fork = self._host(name, parent.default_branch, path, parent.history, settings)
            fork.parent, fork.web_commits = parent, parent.web_commits
            for branch, sha in parent.branches().items():
                fork.bare.write(HEADS + branch, sha)
            return fork

    def repository(self, full_name: str) -> Repository:
        repo = self._site.repositories[full_name.lower()]
        assert isinstance(repo, Repository)
        return repo

    def _next_path(self) -> Path:
        return self.root / f"{self._site.next_id()}.git"

    def _host(
        self, full_name: str, default_branch: str, path: Path, history: History, settings: Settings
    ) -> Repository:
        """Creates an empty repository on disk, and serves it under `full_name`."""
        if full_name.count("/") != 1 or full_name.lower() in self._site.repositories:
            raise ValueError(f"{full_name} is not a free name of the form OWNER/NAME.")
        repo = Repository(
            site=self._site,
            full_name=full_name,
            default_branch=default_branch,
            bare=BareRepository(path, history.objects, default_branch),
            history=history,
            settings=settings,
        )
        self._site.repositories[full_name.lower()] = self._site.register(repo)
        return repo

    def _raise_crashes(self) -> None:
        """Raises the exceptions that the server or an interceptor has had since the last call."""
        crashes, self._gateway.crashes = self._gateway.crashes, []
        if crashes:
            raise ExceptionGroup("The sandbox, or an interceptor, failed", crashes)
