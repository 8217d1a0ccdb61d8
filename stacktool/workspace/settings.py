"""Personal settings: git config `stacktool.*`, and then what `~/.ghstackrc` says."""

from collections.abc import Iterable

from stacktool.errors import UsageError
from stacktool.forge.ghstackrc import read_ghstackrc
from stacktool.git.config import Config
from stacktool.stack.slots import Layout
from stacktool.values import Value

GIT_SETTINGS = {
    "stacktool.remote": "The remote that gets the pull requests. By default, `origin`.",
    "stacktool.pushRemote": "The remote of your fork, which gets the branches.",
    "stacktool.trunk": "The usual trunk of a new stack. By default, the default branch.",
    "stacktool.layout": "The layout of a new stack: `chain` or `isolated`.",
    "stacktool.draft": "With `true`, new pull requests are drafts.",
    "stacktool.reviewer": "A reviewer for new pull requests. It can have several values.",
    "stacktool.label": "A label for new pull requests. It can have several values.",
    "stacktool.onlyChanged": "With `true`, `submit` acts as with `--only-changed`.",
    "stacktool.jj": "With `false`, a colocated Jujutsu repository is treated as plain git.",
    "stacktool.forge": "Whether the server is `github` or `gitea`. By default, it is asked.",
    "stacktool.apiUrl": "The address of the server's API, if it is not at the remote's host.",
    "stacktool.allowHttp": "With `true`, your token may travel to the server without TLS.",
}
"""Each of stacktool's keys in git config, with its entry in the manual's list of settings."""

_LAYOUTS: dict[str, Layout] = {"chain": "chain", "isolated": "isolated"}


class Settings(Value, frozen=True):
    """The user's own settings for this clone."""

    remote: str = "origin"
    push_remote: str | None = None
    trunk: str | None = None
    layout: Layout | None = None
    draft: bool = False
    reviewers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    only_changed: bool = False


def read_settings(config: Config) -> Settings:
    """Read the user's settings from git's config, with ghstack's file as the fallback."""
    ghstack = read_ghstackrc()
    layout = config.get("stacktool.layout")
    if layout and layout not in _LAYOUTS:
        raise UsageError(
            f"git config stacktool.layout is {layout!r}, which is not a layout",
            hint="Run `git config stacktool.layout chain`, or `isolated`.",
        )
    return Settings(
        remote=config.get("stacktool.remote") or _usual_remote(config, ghstack.remote_name),
        push_remote=config.get("stacktool.pushremote") or None,
        trunk=config.get("stacktool.trunk") or None,
        layout=_LAYOUTS.get(layout or ""),
        draft=config.flag("stacktool.draft"),
        reviewers=split_reviewers(config.every("stacktool.reviewer") or [ghstack.reviewer or ""]),
        labels=split_names(config.every("stacktool.label") or [ghstack.label or ""]),
        only_changed=config.flag("stacktool.onlychanged"),
    )


def split_names(values: Iterable[str]) -> tuple[str, ...]:
    """Return the names in these values, each of which may hold several, separated by commas."""
    names = (name.strip() for value in values for name in value.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def split_reviewers(values: Iterable[str]) -> tuple[str, ...]:
    """Return the logins and teams in these comma-separated values, without a leading `@`."""
    return tuple(name.removeprefix("@") for name in split_names(values))


def _usual_remote(config: Config, ghstacks: str | None) -> str:
    """Return the remote to use by default: ghstack's, or the only one, or `origin`."""
    keys = (key for key in config if key.startswith("remote.") and key.endswith(".url"))
    remotes = [key.removeprefix("remote.").removesuffix(".url") for key in keys]
    if ghstacks and ghstacks in remotes:
        return ghstacks
    others = [remote for remote in remotes if remote != config.get("stacktool.pushremote")]
    return others[0] if len(others) == 1 else "origin"
