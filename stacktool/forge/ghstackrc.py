"""Reads `~/.ghstackrc`, the settings of a user who comes from ghstack.

ghstack also looks for its file in the working directory and above. stacktool does not: a repository
could then name the proxy through which the token travels.
"""

import os
import re
from pathlib import Path

from stacktool.errors import UsageError
from stacktool.values import Value


class Ghstackrc(Value, frozen=True):
    """The settings in ghstack's file that stacktool also honours."""

    github_url: str = "github.com"
    github_oauth: str | None = None
    remote_name: str | None = None
    proxy: str | None = None
    reviewer: str | None = None
    """The default reviewers, separated by commas. `label` has the same form."""
    label: str | None = None

    def __repr__(self) -> str:
        """Describe the settings without the token or the proxy's password."""
        return f"Ghstackrc(github_url={self.github_url!r}, ...)"


def ghstackrc_path() -> Path:
    """Return where ghstack's settings file is: `GHSTACKRC_PATH`, or `~/.ghstackrc`."""
    return Path(os.environ.get("GHSTACKRC_PATH") or "~/.ghstackrc").expanduser()


def read_ghstackrc() -> Ghstackrc:
    """Read the user's ghstack settings, or return the defaults if there is no such file."""
    try:
        path = ghstackrc_path()
        raw = path.read_bytes()
    except (OSError, RuntimeError):
        return Ghstackrc()
    return _parse(path, raw)


def _parse(path: Path, raw: bytes) -> Ghstackrc:
    """Parse the bytes of a ghstackrc. The error for a bad file never quotes its lines."""
    # These imports are late, since every command looks for the file and few users have one.
    import configparser

    from stacktool.policy.files import file_text

    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_string(file_text(raw))
    except configparser.Error:
        # The parser's message quotes the line, which may be the token.
        raise UsageError(
            f"{path} is not a valid settings file",
            hint="It needs a `[ghstack]` line, then `key = value` lines. Fix it or remove it.",
        ) from None
    values = {key: parser.get("ghstack", key, fallback="") for key in Ghstackrc.__struct_fields__}
    return Ghstackrc(**{key: plain for key, value in values.items() if (plain := _plain(value))})


def _plain(value: str) -> str:
    """Strip the quotes from a setting's value, and turn `%%` into `%`."""
    # ghstack's own parser needs a percent sign doubled.
    return re.sub(r"""^(["'])([^"']*)\1$""", r"\2", value).replace("%%", "%")
