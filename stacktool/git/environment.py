"""The variables by which git tells a hook or an alias which repository it runs in.

stacktool may be run from either, and also runs git in other repositories: the bot's cache, and the
checkouts and submodules of `run`. GitPython starts each git from our own environment, and can
override a variable but not unset one. So these are taken out of our environment at the start, and
handed only to a git that works in the user's clone.
"""

import os

_NAMES = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)
_set_aside: dict[str, str] = {}


def set_aside_repository_variables() -> None:
    """Move the variables out of `os.environ`. A command does this before anything else."""
    _set_aside.clear()
    _set_aside.update({name: os.environ.pop(name) for name in _NAMES if name in os.environ})


def repository_variables() -> dict[str, str]:
    """The variables that were set aside, for a git that works in the user's clone."""
    return dict(_set_aside)
