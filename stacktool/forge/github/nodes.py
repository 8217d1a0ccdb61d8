"""The shapes that all of GitHub's GraphQL responses are made of, such as a page of a list."""

from datetime import datetime
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class Node(msgspec.Struct, rename="camel"):
    """An object in a GraphQL reply."""


class Partial(Node, kw_only=True):
    """An object of which a token may be denied some fields. `denied` names those that it was."""

    denied: tuple[str, ...] = ()


class PageInfo(Node):
    has_next_page: bool = False
    end_cursor: str | None = None


class Page(Node, Generic[T]):
    """A page of a GraphQL connection."""

    nodes: list[T | None] = msgspec.field(default_factory=list)
    page_info: PageInfo = msgspec.field(default_factory=PageInfo)

    @property
    def items(self) -> list[T]:
        """The page's nodes, without the nulls that stand for those hidden from the token."""
        return [node for node in self.nodes if node is not None]

    @property
    def cursor(self) -> str | None:
        """Where the next page starts, if there is one."""
        return self.page_info.end_cursor if self.page_info.has_next_page else None

    def extend(self, following: "Page[T]") -> None:
        """Append the following page's nodes, and take over its cursor."""
        self.nodes += following.nodes
        self.page_info = following.page_info


class Named(Node):
    name: str


class Numbered(Node):
    number: int


class Identified(Node):
    database_id: int | None = None


class Commit(Node):
    oid: str
    authored_date: datetime | None = None


def items(page: Page[T] | None) -> list[T]:
    """Return the nodes of a page that may be missing, without nulls."""
    return page.items if page else []
