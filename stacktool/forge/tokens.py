"""Finding the token for a host.

The sources are tried in order and lazily, since the later ones start programs. Each is asked only
for the host that will receive the token.
"""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from stacktool.errors import UsageError
from stacktool.forge.ghstackrc import ghstackrc_path, read_ghstackrc
from stacktool.forge.remote import Remote, Site, site_of

_GH_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")

Credential = Callable[[str], str | None]
"""The password that git's credential helper holds for a URL. It must not prompt."""


class NoToken(UsageError):
    """No source has a usable token for the host."""


@dataclass(frozen=True, slots=True)
class Token:
    value: str = field(repr=False)
    source: str
    """Where it came from, in words that follow "the token from"."""

    def __post_init__(self) -> None:
        # An HTTP library would refuse such a header too, but quote it in its error.
        if not re.fullmatch(r"[!-~]+", self.value):
            raise NoToken(
                f"the token from {self.source} has a space or a character that no token has",
                hint="Copy the token again, and nothing around it.",
            )


def find_token(remote: Remote, credential: Credential) -> Token:
    for source, value in _candidates(remote, credential):
        if value and value.strip():
            return Token(value.strip(), source)
    raise NoToken(f"no token found for {remote.authority}", hint=login_hint(remote))


def login_hint(remote: Remote) -> str:
    if remote.forge == "gitea":
        return (
            f"Make a token at {remote.origin}{remote.root}/user/settings/applications that can "
            "write repository and issue, and read user and organization. Set STACKTOOL_TOKEN to it."
        )
    return f"Run `gh auth login --hostname {remote.authority}`, or set STACKTOOL_TOKEN to a token."


def _candidates(remote: Remote, credential: Credential) -> Iterator[tuple[str, str | None]]:
    for variable in _variables(remote):
        yield variable, os.environ.get(variable)
    # For any host that it does not know, gh repeats GH_ENTERPRISE_TOKEN.
    if remote.forge == "github":
        yield "`gh auth token`", _ask_gh(remote)
    yield "git's credential helper", credential(remote.web_url)
    ghstackrc = read_ghstackrc()
    if ghstackrc.github_oauth and _names(ghstackrc.github_url, remote):
        yield str(ghstackrc_path()), ghstackrc.github_oauth


def _variables(site: Remote) -> list[str]:
    is_enterprise = site.forge == "github" and not site.is_cloud
    enterprise = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"] if is_enterprise else []
    # In a job these two hold the token of the host that runs it, whichever that is.
    job_host = os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("GITHUB_SERVER_URL")
    is_theirs = _names(job_host, site) if job_host else site.is_cloud
    return ["STACKTOOL_TOKEN", *enterprise, *(_GH_VARIABLES if is_theirs else ())]


def _names(address: str, site: Site) -> bool:
    named = site_of(address if "://" in address else f"https://{address}")
    return named is not None and named.authority == site.authority


def _ask_gh(site: Site) -> str | None:
    # gh would repeat one of these, though it has just been ruled out for this host.
    environment = {name: value for name, value in os.environ.items() if name not in _GH_VARIABLES}
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", site.authority],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**environment, "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"},
            # Long enough to unlock a keyring.
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None
