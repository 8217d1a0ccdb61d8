"""The settings of a user who comes from ghstack.

ghstack also looks for its file in the working directory and above. stacktool does not: a
repository could then name the proxy through which the token travels.
"""

import configparser
import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path

from stacktool.errors import UsageError
from stacktool.policy.files import file_text


@dataclass(frozen=True, slots=True)
class Ghstackrc:
    github_url: str = "github.com"
    github_oauth: str | None = field(default=None, repr=False)
    remote_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    reviewer: str | None = None
    """Separated by commas, as is `label`."""
    label: str | None = None


def ghstackrc_path() -> Path:
    return Path(os.environ.get("GHSTACKRC_PATH") or "~/.ghstackrc").expanduser()


def read_ghstackrc() -> Ghstackrc:
    """The user's file, or the defaults if there is none."""
    try:
        path = ghstackrc_path()
        raw = path.read_bytes()
    except (OSError, RuntimeError):
        return Ghstackrc()
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_string(file_text(raw))
    except configparser.Error:
        # The parser's message quotes the line, which may be the token.
        raise UsageError(
            f"{path} is not a valid settings file",
            hint="It needs a `[ghstack]` line, then `key = value` lines. Mend it or remove it.",
        ) from None
    values = {key.name: parser.get("ghstack", key.name, fallback="") for key in fields(Ghstackrc)}
    return Ghstackrc(**{key: plain for key, value in values.items() if (plain := _plain(value))})


def _plain(value: str) -> str:
    # ghstack's own parser needs a percent sign doubled.
    return re.sub(r"""^(["'])([^"']*)\1$""", r"\2", value).replace("%%", "%")
