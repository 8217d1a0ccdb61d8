"""Who someone is, and what they may do. Whatever GitHub leaves in doubt grants nothing."""

from urllib.parse import urlencode

import msgspec

from stacktool.forge.github.permissions import lacks_scope
from stacktool.forge.github.reader import Reader
from stacktool.forge.github.replies import PERMISSIONS, Account
from stacktool.forge.http import segment
from stacktool.stack.pulls import Permission


class _Access(msgspec.Struct):
    permission: str


class _Matches(msgspec.Struct):
    items: list[Account]


class _OwnerError(msgspec.Struct):
    kind: str
    column: int
    source: str = ""


class _OwnerErrors(msgspec.Struct):
    errors: list[_OwnerError]


def unknown_owners(reader: Reader, commit: str) -> set[str]:
    """GitHub's own findings in CODEOWNERS, which cover teams that the token cannot see."""
    response = reader.api.call("GET", f"/repos/{reader.name}/codeowners/errors?ref={commit}")
    if response.status in (403, 404):
        return set()
    errors = reader.api.expect(response, _OwnerErrors, "check CODEOWNERS").errors
    unknown = (e.source[e.column - 1 :] for e in errors if e.kind == "Unknown owner")
    return {name for rest in unknown for name in rest.split()[:1]}


def permission(reader: Reader, login: str, *, unknown: Permission | None = None) -> Permission:
    """Only a writer may ask. For others the answer is `unknown`, or an error if that is None."""
    api = reader.api
    response = api.call("GET", f"/repos/{reader.name}/collaborators/{segment(login)}/permission")
    if response.status == 404:
        return "none"
    if response.status == 403 and unknown:
        return unknown
    access = api.expect(response, _Access, f"look up the permission of {login}")
    return PERMISSIONS.get(access.permission, "none")


def team_members(reader: Reader, team: str) -> frozenset[str] | None:
    organisation, _, slug = team.removeprefix("@").partition("/")
    if not organisation or not slug:
        return None
    path = f"/orgs/{segment(organisation)}/teams/{segment(slug.lower())}/members?per_page=100"
    response = reader.api.call("GET", path)
    is_unscoped = lacks_scope(response.headers, "read:org", "write:org", "admin:org")
    if response.status == 403 or (response.status == 404 and is_unscoped):
        raise reader.api.denial(f"list {team}", (), "members=read")
    if response.status == 404:
        return None
    return frozenset(member.login for member in reader.api.items(response, Account, f"list {team}"))


def login_for_email(reader: Reader, email: str) -> str | None:
    """The account that shows this address on its profile. Search is fuzzy, so each is checked."""
    api, action = reader.api, f"look up {email}"
    response = api.call("GET", "/search/users?" + urlencode({"q": f"{email} in:email"}))
    if response.status in (404, 422):
        return None
    for match in api.expect(response, _Matches, action).items[:5]:
        profile = api.expect(api.call("GET", f"/users/{segment(match.login)}"), Account, action)
        if (profile.email or "").lower() == email.lower():
            return profile.login
    return None
