"""What a token may do. Its account's role is a second limit, and both must allow a request."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from stacktool.sandbox.model.refusals import Refusal

Kind = Literal["classic", "fine-grained", "app", "actions"]

_COMMON = ("actions", "contents", "issues", "pull_requests", "statuses")
_FOR_ADMINS = ("administration", "environments", "secrets")
_OFFERED = {
    "fine-grained": {*_COMMON, *_FOR_ADMINS, "members", "workflows"},
    "app": {*_COMMON, *_FOR_ADMINS, "checks", "members", "workflows"},
    "actions": {*_COMMON, "checks"},
}
_SCOPES = {"members": {"read:org", "write:org", "admin:org"}, "workflows": {"workflow"}}
_PRIVATE_EVERYWHERE = (*_FOR_ADMINS, "members")


@dataclass(frozen=True)
class Access:
    kind: Kind = "classic"
    scopes: tuple[str, ...] = ("read:org", "repo", "workflow")
    permissions: Mapping[str, str] = field(default_factory=dict)
    """`read` or `write`, by the REST API's names. A classic token has scopes instead."""

    def __post_init__(self) -> None:
        for name, level in self.permissions.items():
            if name not in _OFFERED.get(self.kind, ()) or level not in ("read", "write"):
                raise ValueError(f"GitHub offers no {self.kind} token {name}: {level}.")

    @property
    def prefix(self) -> str:
        return {"classic": "ghp_", "fine-grained": "github_pat_"}.get(self.kind, "ghs_")

    def allows(self, need: str, *, private: bool = True) -> bool:
        """Return whether the token has a permission, such as `contents=write`.

        As in X-Accepted-GitHub-Permissions, `;` separates choices.
        """
        choices = (choice.strip().partition("=") for choice in need.split(";"))
        return any(self._has(name, level, private) for name, _, level in choices)

    def require(self, need: str, *, private: bool = True) -> None:
        if not self.allows(need, private=private):
            raise self.refusal(need)

    def refusal(self, need: str) -> Refusal:
        if self.kind == "classic":
            words = "Your token has not been granted the required scopes to execute this query."
            return Refusal(404, "Not Found", graphql=words, kind="INSUFFICIENT_SCOPES")
        holder = "personal access token" if self.kind == "fine-grained" else "integration"
        refusal = Refusal(403, f"Resource not accessible by {holder}")
        refusal.headers["x-accepted-github-permissions"] = need
        return refusal

    def workflow_refusal(self, path: str) -> str:
        holder, lack = "a Personal Access Token", "`workflow` scope"
        if self.kind in ("app", "actions"):
            holder, lack = "a GitHub App", "`workflows` permission"
        return f"refusing to allow {holder} to create or update workflow `{path}` without {lack}"

    def _has(self, name: str, level: str, private: bool) -> bool:
        if level == "read" and not private and name not in _PRIVATE_EVERYWHERE:
            return True
        if self.kind == "classic":
            enough = _SCOPES.get(name) or ({"repo"} if private else {"repo", "public_repo"})
            return not enough.isdisjoint(self.scopes)
        return name == "metadata" or self.permissions.get(name) in (level, "write")


def classic(scopes: Iterable[str]) -> Access:
    return Access(scopes=tuple(sorted(scopes)))


def granular(kind: Kind, permissions: Mapping[str, str] | None = None) -> Access:
    """Return the access of a token that has permissions, and not scopes.

    By default it has all that its kind is offered, short of administration and secrets.
    """
    everything = dict.fromkeys(sorted(_OFFERED[kind] - {*_FOR_ADMINS}), "write")
    return Access(kind, (), everything if permissions is None else permissions)
