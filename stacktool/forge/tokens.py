"""Finds the token to send to a host.

The sources are tried in order and lazily, since the later ones start programs. Each is asked only
for the host that will receive the token.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from stacktool.errors import UsageError
from stacktool.forge.ghstackrc import ghstackrc_path, read_ghstackrc
from stacktool.forge.sites import Site, site_of

JOB_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")

TokenSource = tuple[str, str | None]
"""The name of a place that may hold a token, and what it holds."""

Credential = Callable[[str], str | None]
"""Returns the password that git's credential helper holds for a URL. It must not prompt."""


class NoToken(UsageError):
    """No source has a usable token for the host."""


@dataclass(frozen=True, slots=True)
class Token:
    """A token for a forge's API, whose value never shows in a repr."""

    value: str = field(repr=False)
    source: str
    """Where the token came from, in words that follow "the token from"."""

    def __post_init__(self) -> None:
        # An HTTP library would refuse such a header too, but quote it in its error.
        if not re.fullmatch(r"[!-~]+", self.value):
            raise NoToken(
                f"the token from {self.source} has a space or a character that no token has",
                hint="Copy the token again, and nothing around it.",
            )


def find_token(
    web_url: str, own_sources: Iterable[TokenSource], credential: Credential
) -> Token | None:
    """Return the first token that may be sent to the repository at `web_url`, or None.

    `own_sources` are those of its forge, which come after STACKTOOL_TOKEN and before git's own.
    """
    for source, value in _candidates(web_url, own_sources, credential):
        if value and value.strip():
            return Token(value.strip(), source)
    return None


def from_variables(names: Iterable[str]) -> Iterator[TokenSource]:
    """Yield each of these environment variables as a source of a token."""
    return ((name, os.environ.get(name)) for name in names)


def job_runs_on(site: Site) -> bool | None:
    """Return whether this site runs the Actions job that we are in, or None outside a job.

    In a job, `JOB_VARIABLES` hold the token of that site, whichever forge it is.
    """
    server = os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("GITHUB_SERVER_URL")
    return _is_same_host(server, site.origin) if server else None


def _candidates(
    web_url: str, own_sources: Iterable[TokenSource], credential: Credential
) -> Iterator[TokenSource]:
    """Yield every source of a token for the repository in order, asking each only in its turn."""
    yield from from_variables(["STACKTOOL_TOKEN"])
    yield from own_sources
    yield "git's credential helper", credential(web_url)
    ghstackrc = read_ghstackrc()
    if ghstackrc.github_oauth and _is_same_host(ghstackrc.github_url, web_url):
        yield str(ghstackrc_path()), ghstackrc.github_oauth


def _is_same_host(address: str, url: str) -> bool:
    """Return whether `address`, a URL or a bare host, has the same host and port as `url`."""
    named, site = site_of(address if "://" in address else f"https://{address}"), site_of(url)
    return named is not None and site is not None and named.authority == site.authority
