"""The bot's cache: a bare repository of its own, in which every tick works.

It has no working tree, no hooks and no attributes that name a program, so nothing that a pull
request holds is ever run. Even in a clone the bot works here, and takes only the remote's address
and the `stacktool.*` settings from the clone. Deleting a cache loses nothing. It is a copy of a
repository that may be private, so only the user who runs the bot can read it.
"""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from stacktool.errors import UsageError
from stacktool.forge.connect import Connection, connect
from stacktool.forge.tokens import Credential, Token
from stacktool.forge.urls import parse_remote
from stacktool.git.bare import open_bare
from stacktool.git.repository import Repository
from stacktool.git.transport import Transport, remote_url
from stacktool.progress import Progress
from stacktool.stack.scope import Scope
from stacktool.user_folders import cache_home
from stacktool.values import Value
from stacktool.workspace.bot_state import BRANCH_PREFIX
from stacktool.workspace.context import Context
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import Settings, read_settings

REPO_HINT = "Give `--repo https://HOST/OWNER/NAME`, and a token that can reach it."
_CACHE_NAME = re.compile(r".+%2F.+\.(git|lock|new)")
"""A cache, its lock, or its draft. Each is named for `HOST/OWNER/NAME`, with the slashes quoted."""


class BotRepository(Value, frozen=True):
    """A repository for the bot to work on: its URL, where caches are kept, and how to sign in."""

    url: str
    caches: Path
    settings: Mapping[str, str] | None = None
    """The git config to use, with keys in lower case. By default it is the user's own."""
    credential: Credential | None = None
    app_token: Callable[[], Token] | None = None
    """Returns a token of a GitHub App's installation. Without it, the user's token is used."""
    object_format: str = "sha1"


def default_caches() -> Path:
    """Return the folder that holds the bot's caches unless `--cache` names another."""
    return cache_home() / "stacktool"


def target_of_clone(directory: Path, caches: Path | None, progress: Progress) -> BotRepository:
    """Return the repository behind the remote of the clone at `directory`, with its settings."""
    with closing(Repository(directory, progress)) as clone:
        return BotRepository(
            url=remote_url(clone, read_settings(clone.config).remote),
            caches=caches or clone.state_dir / "bot",
            settings=clone.config,
            credential=clone.stored_password,
            object_format=clone.config.get("extensions.objectformat", "sha1"),
        )


@contextmanager
def open_cache(target: BotRepository, progress: Progress) -> Iterator[Context]:
    """Create or open the target's cache, connect to its forge, and yield the bot's context.

    This waits for any other tick that uses the same cache.
    """
    # Neither the cache's config nor an argument list may hold a password.
    url = re.sub(r"(?i)^(https?://)[^/]*@", r"\1", target.url)
    api_url = (target.settings or {}).get("stacktool.apiurl")
    remote = parse_remote(url, api_url=api_url, allow_http=True)
    name = quote(f"{remote.authority}/{remote.full_name}".lower(), safe="")
    path = target.caches.resolve() / f"{name}.git"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists() and not _is_mine(path):
        raise UsageError(
            f"the cache {path} belongs to another user",
            hint="Delete it, or give a folder of your own with `--cache DIR`.",
        )
    with ExitStack() as resources:
        resources.enter_context(FileLock(path.with_suffix(".lock")))
        bare = open_bare(path, url, target.object_format, progress)
        repo = resources.enter_context(closing(bare))
        _make_private(path.parent)
        scope = Scope(bot_prefix=BRANCH_PREFIX)
        connection = _connect(target, url, repo, scope, progress)
        forge = resources.enter_context(closing(connection.forge))
        scope.look_up = forge.branch_uses
        memory = Memory(repo.state_dir, connection.remote.web_url.lower(), disposable=True)
        resources.callback(memory.save)
        token, deny = connection.token_for_git, connection.git_denial
        transport = Transport(repo, "origin", url, token, deny, progress, scope)
        yield Context(repo, transport, forge, Settings(), memory, progress, scope)


def _make_private(folder: Path) -> None:
    """Take away other users' access to all of this user's caches in `folder`, used or not.

    The caches' names tell which repositories exist, so the folder is closed too, unless it has
    another use: `--cache` can name any folder.
    """
    entries = list(folder.iterdir())
    ours = [path for path in entries if _CACHE_NAME.fullmatch(path.name) and _is_mine(path)]
    is_shared = len(ours) < len(entries) or folder.stat().st_mode & stat.S_ISVTX
    for path in ours if is_shared or not _is_mine(folder) else [*ours, folder]:
        # Another repository's tick may rename its draft at any moment.
        with suppress(FileNotFoundError):
            if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                path.chmod(mode & ~0o077)


def _is_mine(path: Path) -> bool:
    """Return whether the path exists and belongs to the user who runs the bot.

    This is always true on Windows, which has no owner's id and keeps a user's folders private.
    """
    try:
        return sys.platform == "win32" or path.lstat().st_uid == os.geteuid()
    except FileNotFoundError:
        return False


def _connect(
    target: BotRepository, url: str, repo: Repository, scope: Scope, progress: Progress
) -> Connection:
    """Connect to GitHub with the App's token if the target has one, or to any forge as the user."""
    settings = target.settings or repo.config
    return connect(
        url,
        settings={**settings, "stacktool.forge": "github"} if target.app_token else settings,
        credential=target.credential or repo.stored_password,
        progress=progress,
        state_dir=repo.state_dir,
        scope=scope,
        token=target.app_token,
    )
