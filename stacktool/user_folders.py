"""Where stacktool keeps files outside any clone."""

import os
from pathlib import Path


def cache_home() -> Path:
    """The folder in which programs keep what they can make again."""
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(root) if root else Path.home() / ".cache"
