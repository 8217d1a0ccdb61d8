"""How to recognise a Gitea, where its API is, and which tokens may be sent to it."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar
from urllib.parse import urlsplit

import msgspec

from stacktool.errors import Denied
from stacktool.forge.remote import Address, Remote
from stacktool.forge.tokens import JOB_VARIABLES, Token, TokenSource, from_variables, job_runs_on
from stacktool.stack.notation import Notation


class _Version(msgspec.Struct):
    version: str = ""
    message: str = ""


class GiteaRemote(Remote, frozen=True):
    """A repository on a Gitea or Forgejo server."""

    forge: ClassVar[str] = "gitea"
    notation: ClassVar[Notation] = Notation(pull_path="pulls", checks_page="")
    probe_path: ClassVar[str | None] = "/api/v1/version"

    @classmethod
    def is_api_url(cls, url: str) -> bool:
        """Return whether the URL ends as Gitea's API does, in `/api/v1`."""
        return url.endswith("/api/v1")

    @classmethod
    def answers_probe(cls, status: int, body: bytes) -> bool:
        """Return whether the response is Gitea's version, or Gitea's refusal to show that."""
        try:
            reply = msgspec.json.decode(body, type=_Version)
        except (ValueError, msgspec.DecodeError):
            return False
        # A server that shows nothing to visitors still refuses in words of its own.
        return bool(reply.version) if status == 200 else "signed in user" in reply.message

    @classmethod
    def locate_api(cls, address: Address, root: str) -> tuple[str, str]:
        """Return the path at which Gitea is served, and the URL of its API below that.

        An ssh remote does not show that path, so it is taken from `stacktool.apiUrl`.
        """
        base = re.sub(r"/api/v[13]$", "", address.api_url or address.site.origin)
        return urlsplit(base).path, f"{base}/api/v1"

    def token_sources(self) -> Iterator[TokenSource]:
        """Yield the token of the Actions job, if this very server runs the job.

        gh is never asked: for any host that it does not know, it repeats GH_ENTERPRISE_TOKEN.
        """
        return from_variables(JOB_VARIABLES if job_runs_on(self) else ())

    @property
    def login_hint(self) -> str:
        return (
            f"Make a token at {self.origin}{self.root}/user/settings/applications that can "
            "write repository and issue, and read user and organization. Set STACKTOOL_TOKEN to it."
        )

    def git_denial(
        self, token: Callable[[], Token], action: str, said: Sequence[str], need: str
    ) -> Denied:
        """Return the error for a refused fetch or push, which says how to make a better token."""
        problem = f"the token from {token().source} may not {action}"
        return Denied(problem, details=said, hint=self.login_hint)
