"""A bare repository in which no hook, filter or merge driver runs, for the bot."""

import shutil
from pathlib import Path

from stacktool.git.config import Config
from stacktool.git.hooks import without_hooks
from stacktool.git.repository import Repository
from stacktool.git.runner import Git
from stacktool.progress import Progress


def open_bare(path: Path, url: str, object_format: str, progress: Progress) -> Repository:
    """Open the bare repository at `path`, with `url` as its remote, and create it if need be.

    The caller must hold the only lock on it.
    """
    if not (path / "HEAD").exists():
        _create(path, object_format, progress)
    # A git that was killed leaves lock files, and no other git can be running here.
    for stale in [*path.glob("*.lock"), *path.glob("refs/**/*.lock")]:
        stale.unlink()
    git = Git(path, progress, _only(path))
    git.run("config", "remote.origin.url", url)
    repo = Repository(path, progress, _only(path))
    repo.hooks.turn_off()
    repo.git.attempt("-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
    return repo


def _create(path: Path, object_format: str, progress: Progress) -> None:
    """Create the bare repository under another name and then rename it, so none is half made.

    Whatever folder is at `path` is deleted first. Hooks, and merge, filter and diff drivers, are
    switched off.
    """
    draft = path.with_suffix(".new")
    for leftover in (draft, path):
        shutil.rmtree(leftover, ignore_errors=True)
    (draft / "info").mkdir(parents=True)
    (draft / "info" / "attributes").write_text("* !merge !filter !diff\n", encoding="ascii")
    git = Git(draft, progress, _only(draft))
    config = Config(git)
    # In newer versions of git, even `init` runs the user's global hooks.
    git.env |= without_hooks(config)
    git.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}", ".")
    git.run("config", "core.hooksPath", "no-hooks")
    if "user.name" not in config:
        git.run("config", "user.name", "stacktool bot")
    draft.rename(path)


def _only(path: Path) -> dict[str, str]:
    """The environment that names the repository, without which `safe.bareRepository` refuses it."""
    return {"GIT_DIR": str(path)}
