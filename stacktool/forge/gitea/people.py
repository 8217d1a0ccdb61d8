"""Looks up users, teams and their permissions on Gitea. What is left in doubt grants nothing.

Only an administrator may ask for another person's permission. Everyone else has the lists of
possible reviewers, who can read, and of possible assignees. Those are the writers, and also the
members of every team that may so much as read pull requests. Each method is one try.
"""

from collections.abc import Collection, Iterable
from urllib.parse import urlencode

import msgspec

from stacktool.errors import Denied
from stacktool.forge.common import Access, Account
from stacktool.forge.gitea.api import Api
from stacktool.forge.http import segment
from stacktool.stack.pulls import Permission, can_write

_PERMISSIONS: dict[str, Permission] = {
    "read": "read",
    "write": "write",
    "admin": "admin",
    "owner": "admin",
}
_WRITING = ("write", "admin", "owner")


class _Team(msgspec.Struct):
    id: int
    name: str
    permission: str = ""
    units_map: dict[str, str] | None = None

    @property
    def writes(self) -> bool:
        """Whether the team may push to the repository."""
        return (self.units_map or {}).get("repo.code", self.permission) in _WRITING


class _Matches(msgspec.Struct):
    data: list[Account] | None = None


class People:
    """Answers questions about accounts and teams. No method retries."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.viewer = self.viewer_email = ""

    def identify(self) -> str:
        """Return the login of the token's account, which is read once, along with its email."""
        if not self.viewer:
            response = self._api.send("GET", "/user")
            account = self._api.expect(response, Account, "read its own account")
            self.viewer, self.viewer_email = account.login, account.email or ""
        return self.viewer

    def permission(self, login: str) -> Permission:
        """Return a login's access to the repository, inferring it where Gitea will not say."""
        if not login.strip("."):
            return "none"
        response = self._api.send("GET", f"collaborators/{segment(login)}/permission")
        if response.status == 404:
            return "none"
        told: Permission = "none"
        if response.status != 403:
            access = self._api.expect(response, Access, f"look up the permission of {login}")
            told = _PERMISSIONS.get(access.permission, "none")
        # Gitea's answer leaves out access that a team grants for single units, such as the code.
        if not can_write(told) and (inferred := self._inferred(login)) != "none":
            return inferred
        return told

    def team_members(self, name: str) -> frozenset[str] | None:
        """Return the logins in `ORG/TEAM`, or None if the repository has no such team.

        Raises `Denied` if the token may not list its members.
        """
        organisation, _, slug = name.removeprefix("@").casefold().partition("/")
        if organisation != self._api.owner.casefold():
            return None
        team = next((team for team in self._teams() if team.name.casefold() == slug), None)
        members = self._members(team) if team else None
        if team and members is None:
            raise Denied(
                f"the token from {self._api.token.source} may not list {name}",
                hint=f"Its account must be in that team, or own {organisation}. "
                + self._api.remote.login_hint,
            )
        return members

    def login_for_email(self, email: str) -> str | None:
        """Return the account that shows this address, or None.

        The search is fuzzy, so it is checked.
        """
        response = self._api.send("GET", "/users/search?" + urlencode({"q": email}))
        if response.status in (403, 404):
            return None
        matches = self._api.expect(response, _Matches, f"look up {email}").data or ()
        return next((one.login for one in matches if one.shows(email)), None)

    def void_owners(self, names: Collection[str]) -> set[str]:
        """Return the `@names` that are neither possible assignees nor teams with write access.

        An email address is never among them, since an account may hide its own.
        """
        owner = self._api.owner
        teams = (f"{owner}/{team.name}" for team in self._teams() if team.writes)
        known = {f"@{name}".casefold() for name in (*self._listed("assignees"), *teams)}
        return {name for name in names if known and name[0] == "@" and name.casefold() not in known}

    def _inferred(self, login: str) -> Permission:
        """Work out a login's access from the lists of assignees, reviewers and teams' members."""

        def has(logins: Iterable[str]) -> bool:
            """Return whether the login is among these, ignoring case."""
            return login.casefold() in map(str.casefold, logins)

        if not has(self._listed("assignees")):
            return "read" if has(self._listed("reviewers")) else "none"
        teams = self._teams()
        readers = (self._members(team) for team in teams if not team.writes)
        writers = (self._members(team) or () for team in teams if team.writes)
        is_no_reader = all(members is not None and not has(members) for members in readers)
        return "write" if is_no_reader or any(map(has, writers)) else "read"

    def _listed(self, role: str) -> list[str]:
        """Return the logins of the repository's possible `assignees` or `reviewers`."""
        found = self._api.find(role, list[Account], f"list the {role}")
        return [one.login for one in found or ()]

    def _teams(self) -> list[_Team]:
        """Return the teams with access to the repository. A person's repository has none."""
        response = self._api.send("GET", "teams")
        if response.status == 405:  # The repository is a person's.
            return []
        return self._api.listing(response, _Team, "list the teams")

    def _members(self, team: _Team) -> frozenset[str] | None:
        """Return the logins in a team, or None if the token may not list them."""
        path = f"/teams/{team.id}/members"
        if self._api.send("GET", f"{path}?limit=1&page=1").status in (403, 404):
            return None
        return frozenset(one.login for one in self._api.items(path, Account, f"list {team.name}"))
