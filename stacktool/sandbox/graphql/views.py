"""How records become GraphQL objects.

A view is named after the GraphQL type that it serves, and has a method for each field that needs
one. Any other field is the attribute, or the dictionary key, of the same name in snake case.
"""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from graphql import GraphQLError

from stacktool.sandbox.model import records
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.model.tokens import Access

T = TypeVar("T")
Object = dict[str, Any]


@dataclass
class Context:
    site: Site
    viewer: records.User
    access: Access
    seen: list[RepositoryState]
    cost: int
    node_count: int
    mutations: int = field(default=0, init=False)
    refusals: list[GraphQLError] = field(default_factory=list, init=False)
    """The errors of mutations that answer with a payload all the same."""


@dataclass(frozen=True)
class RefAt:
    repo: RepositoryState
    prefix: str
    name: str


@dataclass(frozen=True)
class ObjectAt:
    repo: RepositoryState
    oid: str


def object_at(repo: RepositoryState, sha: str | None) -> ObjectAt | None:
    return ObjectAt(repo, sha) if sha else None


def branch_at(repo: RepositoryState, name: str) -> RefAt | None:
    return RefAt(repo, "refs/heads/", name) if repo.tip(name) else None


class View(Generic[T]):
    def __init__(self, context: Context, it: T) -> None:
        self.request = context
        self.site = context.site
        self.me = context.viewer.login
        self.it = it

    def account(self, login: str) -> records.User | Object:
        """Return the user with this login, or else an organization of that name."""
        organization = {"__typename": "Organization", "id": f"O_{login}", "login": login}
        return self.site.users.get(login.lower()) or organization
