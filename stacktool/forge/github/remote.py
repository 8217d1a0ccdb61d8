"""Which hosts are GitHub's, where their APIs are, and which tokens may be sent to them."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from stacktool.errors import Denied
from stacktool.forge.remote import Address, Remote
from stacktool.forge.sites import Site
from stacktool.forge.tokens import JOB_VARIABLES, Token, TokenSource, from_variables, job_runs_on
from stacktool.stack.notation import GITHUB, Notation


class GitHubRemote(Remote, frozen=True):
    """A repository on github.com, on a `ghe.com` tenant, or on a GitHub Enterprise Server."""

    forge: ClassVar[str] = "github"
    can_host_bot: ClassVar[bool] = True
    notation: ClassVar[Notation] = GITHUB

    @classmethod
    def hosted_site(cls, site: Site) -> Site | None:
        """Return the web site for any name of github.com or of a `ghe.com` tenant, or else None."""
        if found := re.fullmatch(r"(?:(?:www|ssh|api)\.)?(github\.com|[^.]+\.ghe\.com)", site.host):
            return Site("https", found[1])
        return site if site.host.endswith(".ghe.com") else None

    @classmethod
    def locate_api(cls, address: Address, root: str) -> tuple[str, str]:
        """Return `root`, and the REST API's URL: on `api.HOST` in the cloud, or at `/api/v3`."""
        site = address.site
        if cls.hosted_site(site):
            return root, f"https://api.{site.host}"
        if address.api_url and address.api_url != site.origin:
            return root, address.api_url
        return root, f"{site.origin}/api/v3"

    @property
    def is_cloud(self) -> bool:
        """Whether GitHub runs the host, unlike an Enterprise Server."""
        return self.hosted_site(self) is not None

    @property
    def graphql_url(self) -> str:
        return f"{self.api_url.removesuffix('/v3')}/graphql"

    def token_sources(self) -> Iterator[TokenSource]:
        """Yield the variables that gh would use for this host, and then the token of gh's login."""
        if not self.is_cloud:
            yield from from_variables(["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"])
        runs_job = job_runs_on(self)
        if self.is_cloud if runs_job is None else runs_job:
            yield from from_variables(JOB_VARIABLES)
        yield "`gh auth token`", _ask_gh(self)

    @property
    def login_hint(self) -> str:
        login = f"gh auth login --hostname {self.authority}"
        return f"Run `{login}`, or set STACKTOOL_TOKEN to a token."

    def git_denial(
        self, token: Callable[[], Token], action: str, said: Sequence[str], need: str
    ) -> Denied:
        """Return the error for a refused fetch or push, with the remedy for this kind of token."""
        from stacktool.forge.github.permissions import forbidden

        return forbidden(self, token(), action, said, need)


def _ask_gh(site: Site) -> str | None:
    """Return the token that `gh auth token` prints for the site, or None if it has none."""
    # gh would print GH_TOKEN or GITHUB_TOKEN, even where those are meant for another host.
    environment = {name: value for name, value in os.environ.items() if name not in JOB_VARIABLES}
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", site.authority],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**environment, "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"},
            # The user may have to unlock a keyring.
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None
