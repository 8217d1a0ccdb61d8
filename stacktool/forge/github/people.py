"""Looks up users, teams and their permissions on GitHub. What is left in doubt grants nothing."""

from collections.abc import Iterator
from urllib.parse import urlencode

import msgspec

from stacktool.errors import Denied
from stacktool.forge.common import Access, Account
from stacktool.forge.github.api import Api
from stacktool.forge.github.permissions import lacks_scope
from stacktool.forge.github.responses import PERMISSIONS
from stacktool.forge.http import segment
from stacktool.forge.rest import details_of
from stacktool.stack.pulls import Permission


class _Matches(msgspec.Struct):
    items: list[Account]


class _OwnerError(msgspec.Struct):
    kind: str
    column: int
    source: str = ""


class _OwnerErrors(msgspec.Struct):
    errors: list[_OwnerError]


def unknown_owners(api: Api, commit: str) -> set[str]:
    """Return the names that GitHub reports as unknown owners in a commit's CODEOWNERS.

    GitHub's own findings also cover teams that the token cannot see.
    """
    response = api.call("GET", f"codeowners/errors?ref={commit}")
    if response.status in (403, 404):
        return set()
    errors = api.expect(response, _OwnerErrors, "check CODEOWNERS").errors
    unknown = (e.source[e.column - 1 :] for e in errors if e.kind == "Unknown owner")
    return {name for rest in unknown for name in rest.split()[:1]}


def permission(api: Api, login: str, *, unknown: Permission | None = None) -> Permission:
    """Return the access that a login has to the repository.

    Only a writer may ask. For any other token this returns `unknown`, or raises if that is None.
    """
    response = api.call("GET", f"collaborators/{segment(login)}/permission")
    if response.status == 404:
        return "none"
    if response.status == 403 and unknown:
        return unknown
    access = api.expect(response, Access, f"look up the permission of {login}")
    return PERMISSIONS.get(access.permission, "none")


def team_members(api: Api, team: str) -> frozenset[str] | None:
    """Return the logins in `ORG/TEAM`, or None if there is no such team. Raises if it is hidden."""
    organisation, _, slug = team.removeprefix("@").partition("/")
    if not organisation or not slug:
        return None
    path = f"/orgs/{segment(organisation)}/teams/{segment(slug.lower())}/members?per_page=100"
    response = api.call("GET", path)
    is_unscoped = lacks_scope(response.headers, "read:org", "write:org", "admin:org")
    if response.status in (403, 404) and is_unscoped:
        raise api.denial(f"list {team}", (), "members=read")
    if response.status == 403:
        raise api.forbidden(f"list {team}", details_of(response), "members=read")
    if response.status == 404:
        return None
    return frozenset(member.login for member in api.items(response, Account, f"list {team}"))


def login_for_email(api: Api, email: str) -> str | None:
    """Return the account whose profile shows this address, or None.

    The search is fuzzy, so each of its first matches is checked.
    """
    action = f"look up {email}"
    response = api.call("GET", "/search/users?" + urlencode({"q": f"{email} in:email"}))
    if response.status in (404, 422):
        return None
    for match in api.expect(response, _Matches, action).items[:5]:
        profile = api.expect(api.call("GET", f"/users/{segment(match.login)}"), Account, action)
        if profile.shows(email):
            return profile.login
    return None


def probe(api: Api, sha: str) -> Iterator[Denied]:
    """Yield an error for each permission on checks, runs or pushes that the token lacks.

    GraphQL withholds a check only where there is one. REST refuses the empty list too.
    """
    for path, action, need in (
        (f"commits/{sha}/check-runs", "read check runs", "checks=read"),
        (f"commits/{sha}/statuses", "read commit statuses", "statuses=read"),
        ("actions/runs", "tell a workflow's runs apart", "actions=read"),
    ):
        response = api.call("GET", f"{path}?per_page=1")
        if response.status == 403:
            yield api.forbidden(action, details_of(response), need)
    if lacks_scope(response.headers, "repo", "public_repo"):
        yield api.denial("push", (), "contents=write")
    if lacks_scope(response.headers, "workflow"):
        yield api.denial("push a change to .github/workflows", (), "workflows=write")
