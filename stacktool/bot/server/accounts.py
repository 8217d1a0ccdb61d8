"""Whom the server acts as, and in which repositories: a GitHub App, or the owner of a token."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from stacktool.bot.cache import REPO_HINT, BotRepository, open_cache
from stacktool.bot.server.logs import Logged
from stacktool.bot.tick import check_write_access
from stacktool.errors import UsageError, WrongRemote
from stacktool.forge.github.apps import App
from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.protocol import Query
from stacktool.forge.remote import Address
from stacktool.forge.urls import locate
from stacktool.git.config import Config
from stacktool.git.runner import Git

Installation = int | None
"""The installation of a GitHub App through which a repository is reached. A token needs none."""


class Account(ABC):
    """The identity that the server acts under, and the repositories that it serves."""

    @abstractmethod
    def installations(self) -> Sequence[Installation]:
        """Return the installations whose repositories are served now."""

    @abstractmethod
    def repositories(self, installation: Installation) -> Iterator[str]:
        """Yield `OWNER/NAME` for each repository that is served through the installation."""

    @abstractmethod
    def serves(self, repository: str, installation: Installation) -> bool:
        """Return whether a webhook that names this repository and installation gets a tick."""

    @abstractmethod
    def target(self, repository: str, installation: Installation) -> BotRepository:
        """Return where a tick finds the repository, and how it signs in."""

    @abstractmethod
    def forget(self, installation: Installation) -> None:
        """Drop any cached token of the installation, after an error that it may have caused."""

    @abstractmethod
    def close(self) -> None:
        """Close the account's own connection to the forge, if it has one."""


class AppAccount(Account):
    """A GitHub App, which serves every repository that it is installed on."""

    def __init__(self, url: str, app_id: str, private_key: Path, caches: Path) -> None:
        """Load the App's private key, and check that the GitHub at `url` accepts it."""
        try:
            key = private_key.read_bytes()
        except OSError as error:
            raise UsageError(
                f"cannot read the private key: {error.strerror}",
                hint="Give the path of the App's .pem file, and not the key itself.",
            ) from None
        self._url, self._caches = url.rstrip("/"), caches
        remote = GitHubRemote.parse(_locate(f"{self._url}/any/any.git", _users_config()))
        self._app = App(remote, app_id, key, Logged())
        self._app.installations()

    def installations(self) -> Sequence[Installation]:
        return self._app.installations()

    def repositories(self, installation: Installation) -> Iterator[str]:
        assert installation is not None
        return self._app.repositories(installation)

    def serves(self, repository: str, installation: Installation) -> bool:
        return installation is not None

    def target(self, repository: str, installation: Installation) -> BotRepository:
        assert installation is not None
        token = partial(self._app.token, installation)
        return BotRepository(f"{self._url}/{repository}.git", self._caches, app_token=token)

    def forget(self, installation: Installation) -> None:
        assert installation is not None
        self._app.forget(installation)

    def close(self) -> None:
        self._app.close()


class TokenAccount(Account):
    """The owner of the user's token, on any forge, which serves the repositories it is given.

    It does not serve all that the token reaches, since anyone can make an account a collaborator.
    """

    def __init__(self, urls: Sequence[str], caches: Path) -> None:
        """Check that the repositories are on one host, and that the token can write to each."""
        config = _users_config()
        try:
            addresses = [_locate(url, config) for url in urls]
            names = ["/".join(address.split_path()[1:]).lower() for address in addresses]
            if len({address.site for address in addresses}) > 1:
                raise UsageError(
                    "the repositories are on several hosts, and one token must not go to them all",
                    hint="Run a server for each host.",
                )
            targets = (BotRepository(url, caches, settings=config) for url in urls)
            self._targets = dict(zip(names, targets, strict=True))
            for target in self._targets.values():
                with open_cache(target, Logged()) as context:
                    check_write_access(context.forge.read(Query()))
        except WrongRemote as error:
            error.hint = REPO_HINT
            raise

    def installations(self) -> Sequence[Installation]:
        return [None]

    def repositories(self, installation: Installation) -> Iterator[str]:
        return iter(self._targets)

    def serves(self, repository: str, installation: Installation) -> bool:
        return repository.lower() in self._targets

    def target(self, repository: str, installation: Installation) -> BotRepository:
        return self._targets[repository.lower()]

    def forget(self, installation: Installation) -> None:
        """Do nothing, since each tick looks for the token afresh."""

    def close(self) -> None:
        """Do nothing, since only the ticks connect to the forge."""


def _users_config() -> Config:
    """Read the git config of the user who runs the server."""
    return Config(Git(Path.home(), Logged()))


def _locate(url: str, config: Config) -> Address:
    """Find the server and the path behind a repository's URL, by the settings in `config`."""
    api_url, allow_http = config.get("stacktool.apiurl"), config.flag("stacktool.allowhttp")
    return locate(url, api_url=api_url, allow_http=allow_http)
