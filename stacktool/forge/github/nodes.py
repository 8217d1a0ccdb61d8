"""The parts of which every GraphQL reply is made."""

from datetime import datetime
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


class Node(msgspec.Struct, rename="camel"):
    """An object in a GraphQL reply."""


class Partial(Node, kw_only=True):
    """One of which a token may be denied some fields."""

    denied: tuple[str, ...] = ()


class PageInfo(Node):
    has_next_page: bool = False
    end_cursor: str | None = None


class Page(Node, Generic[T]):
    nodes: list[T | None] = msgspec.field(default_factory=list)
    page_info: PageInfo = msgspec.field(default_factory=PageInfo)

    @property
    def items(self) -> list[T]:
        return [node for node in self.nodes if node is not None]

    @property
    def cursor(self) -> str | None:
        """Where the next page starts, if there is one."""
        return self.page_info.end_cursor if self.page_info.has_next_page else None

    def extend(self, following: "Page[T]") -> None:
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
    return page.items if page else []
