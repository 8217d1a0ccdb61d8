"""Words the errors for what GitHub forbids, with the remedy for each kind of token.

A need is written as in GitHub's header X-Accepted-GitHub-Permissions, such as `contents=write`.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from stacktool.errors import Denied
from stacktool.forge.github.failures import blames_token, needs_sign_on
from stacktool.forge.remote import Remote
from stacktool.forge.tokens import Token

CHECKS = "checks=read,statuses=read"

_SCOPES = {"members": "read:org", "workflows": "workflow"}
_TITLES = {"statuses": "Commit statuses"}


class Forbidden(Denied):
    """A 403 that blames neither the token's permissions nor a setting that is known here."""

    @property
    def advice(self) -> str:
        """The error's sentence, followed by GitHub's own words, since no remedy is known."""
        return " ".join([self.sentence, *self.details])


def is_apps(token: Token) -> bool:
    """Return whether the token is an App installation's, as that of an Actions job is too."""
    return token.value.startswith("ghs_")


def lacks_scope(headers: Mapping[str, str], *enough: str) -> bool:
    """Return whether a response shows that the token has none of the scopes in `enough`.

    Only a classic token's responses list scopes, so this is False for any other.
    """
    listed = headers.get("x-oauth-scopes")
    return listed is not None and set(re.split(r"[, ]+", listed)).isdisjoint(enough)


def denial(remote: Remote, token: Token, action: str, said: Iterable[str], need: str) -> Denied:
    """Return the error which says that the token may not do `action`, and how to grant `need`."""
    return Denied(
        f"the token from {token.source} may not {action}",
        details=said,
        hint=remedy(remote, token, need),
    )


def forbidden(
    remote: Remote, token: Token, action: str, said: Sequence[str], need: str, sign_on: str = ""
) -> Denied:
    """Return the error for a 403, chosen by GitHub's words: a permission, single sign-on, or other.

    `sign_on` is the address from the header X-GitHub-SSO.
    """
    words = " ".join(said)
    if blames_token(said):
        return denial(remote, token, action, said, need)
    if needs_sign_on(said):
        quoted = re.search(r"\S+/sso\?\S+", words)
        page = sign_on or (quoted[0] if quoted else f"{remote.origin}/orgs/{remote.owner}/sso")
        return Denied(
            f"the token from {token.source} needs single sign-on to {action}",
            details=said,
            hint=f"Authorize it at {page} and run the same command again.",
        )
    if "Actions is not permitted to create" in words:
        return Denied(
            f"{remote.full_name} does not let a job's own token {action}",
            details=said,
            hint="Turn on “Allow GitHub Actions to create and approve pull requests” at "
            f"{remote.web_url}/settings/actions, or set STACKTOOL_TOKEN to an App's token.",
        )
    return Forbidden(
        f"the token from {token.source} may not {action}",
        details=said,
        rerun="Fix that, and run the same command again.",
    )


def remedy(remote: Remote, token: Token, need: str) -> str:
    """Return the sentences that tell how to give this kind of token the permission `need`."""
    # GitHub may list alternatives. The last is Pull requests, which the commands need anyway.
    needs = dict(re.findall(r"(\w+)=(\w+)", need.rpartition(";")[2]))
    settings = f"{remote.origin}/settings"
    if token.value.startswith("github_pat_"):
        page = f"{settings}/personal-access-tokens"
        if not needs.pop("checks", None):
            return f"It needs {_titled(needs)}. Grant that at {page}."
        return (
            "It needs Checks: read, which no fine-grained token can have. Use a classic one with "
            f"the scope `repo` in its place. Make that at {settings}/tokens."
            + (f" For statuses alone, grant {_titled(needs)} at {page}." if needs else "")
        )
    if token.value.startswith(("ghs_", "ghu_")):
        text = f"It needs {_titled(needs)}. Grant that to the App at {settings}/apps."
        if os.environ.get("GITHUB_ACTIONS") != "true":
            return text
        if needs.keys() & _SCOPES:
            return (
                f"{text} A job's own GITHUB_TOKEN cannot have it, so set STACKTOOL_TOKEN "
                "to an App's or a user's token."
            )
        keys = ", ".join(f"`{name.replace('_', '-')}: {level}`" for name, level in needs.items())
        return f"{text} For a job's own GITHUB_TOKEN, put {keys} under `permissions`."
    scope = next((_SCOPES[name] for name in needs if name in _SCOPES), "repo")
    how = f"Grant that at {settings}/tokens"
    if token.value.startswith("gho_"):
        how = f"Run `gh auth refresh --hostname {remote.authority} --scopes {scope}`"
    return f"It needs the scope `{scope}`, and an account with that access. {how}."


def _titled(needs: Mapping[str, str]) -> str:
    """Return permissions as GitHub's settings page names them, such as "Contents: write"."""
    return " and ".join(
        f"{_TITLES.get(name, name.replace('_', ' ').capitalize())}: {level}"
        for name, level in needs.items()
    )
