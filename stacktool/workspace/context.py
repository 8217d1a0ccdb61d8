"""What every command that talks to the server works with: the clone, the forge and the settings."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.forge.guarded import Forge
from stacktool.forge.protocol import Detail, Query
from stacktool.git.locks import ReleasingWhileWaiting
from stacktool.git.repository import Repository
from stacktool.git.transport import Transport, remote_url
from stacktool.progress import Progress
from stacktool.stack.links import NumberOf
from stacktool.stack.pulls import Project, PullRequest, View
from stacktool.stack.scope import Scope
from stacktool.values import Value, field, replace
from stacktool.workspace.ci_notes import CiNotes
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import Settings, read_settings

if TYPE_CHECKING:
    from stacktool.forge.connect import Connection


class Fork(Value, frozen=True):
    """The remote that `stacktool.pushRemote` names."""

    name: str
    url: str
    forge: Forge
    transport: Transport

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]


class Context(Value, frozen=True):
    """The open clone, its remote and forge, and what this command may write to."""

    repo: Repository
    transport: Transport
    forge: Forge
    settings: Settings
    memory: Memory
    progress: Progress
    scope: Scope
    fork: Fork | None = None
    forgives_settings: bool = False
    """Whether to fall back on trunk's last readable settings if its present ones are broken."""
    discussion: Detail = "none"
    """How much of what people have said comes with each stack that is read."""
    ci: CiNotes = field(default_factory=CiNotes)

    def admit(self, pulls: Iterable[PullRequest], *branches: str) -> None:
        """Allow the command to write to these pull requests, their branches, and `branches`."""
        self.scope.admit(pulls, self.memory.seen.branch_prefix)
        self.scope.admit_branches(branches)

    def without_checkout(self) -> "Context":
        """Return the context for submitting commits that were built in memory, on no branch."""
        return replace(self, repo=self.repo.without_checkout())

    def number_of(self, view: View) -> NumberOf:
        """Return the function that reads a pull request's number from its URL.

        Only URLs of the view's repository count.
        """
        return self.number_in(view.project)

    def number_in(self, project: Project) -> NumberOf:
        """Return the function that reads a pull request's number from a URL of this repository."""
        return partial(self.forge.pull_number, project=project)

    def number_in_url(self, url: str) -> int | None:
        """Return the number of the pull request at `url`, or None if it is another repository's.

        A URL that does not match costs a request, since only the forge knows a repository's new
        name.
        """
        forge = self.forge
        return forge.pull_number(url) or forge.pull_number(url, forge.read(Query()).project)


@contextmanager
def open_context(
    directory: Path, progress: Progress, *, lock: bool, saves: bool = False, verify: bool = True
) -> Iterator[Context]:
    """Open the clone that `directory` is in, and connect to its forge.

    A command that changes this worktree's commits or files takes its `lock`. One that writes
    anywhere `saves` what it has seen and decided, at its end.
    """
    with ExitStack() as resources:
        repo = resources.enter_context(closing(Repository(directory, progress, verify=verify)))
        settings, progress = read_settings(repo.config), ReleasingWhileWaiting(progress, repo.locks)
        if lock:
            resources.enter_context(repo.locks.worktree())
        scope = Scope()
        upstream, transport = reach(repo, settings.remote, progress, resources, scope)
        scope.look_up = upstream.forge.branch_uses
        fork = None
        if settings.push_remote and settings.push_remote != settings.remote:
            own, pusher = reach(repo, settings.push_remote, progress, resources, scope)
            if own.remote.web_url.lower() != upstream.remote.web_url.lower():
                fork = Fork(own.remote.full_name, own.remote.web_url, own.forge, pusher)
        memory = Memory(repo.state_dir, upstream.remote.web_url.lower())
        if saves:
            resources.callback(memory.save)
        yield Context(repo, transport, upstream.forge, settings, memory, progress, scope, fork)


def reach(
    repo: Repository,
    remote: str,
    progress: Progress,
    resources: ExitStack,
    scope: Scope | None = None,
) -> tuple["Connection", Transport]:
    """Connect to the forge of a remote, and return that connection and the remote's transport.

    `resources` closes the connection. Without a `scope`, nothing can be pushed.
    """
    # The commands that work offline share modules with the rest, and need not wait for a client.
    from stacktool.forge.connect import connect

    url, scope = remote_url(repo, remote), scope or Scope()
    connection = connect(
        url,
        settings=repo.config,
        credential=repo.stored_password,
        progress=progress,
        state_dir=repo.state_dir,
        scope=scope,
    )
    resources.enter_context(closing(connection.forge))
    token, deny = connection.token_for_git, connection.git_denial
    return connection, Transport(repo, remote, url, token, deny, progress, scope)
