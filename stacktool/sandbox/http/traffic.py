"""The log of what clients asked, complete enough to check against GitHub's own schemas."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Call:
    kind: str
    """`rest`, `graphql`, `lfs`, `fetch` (ls-remote too), `handshake` (before a push) or `push`."""
    method: str
    path: str
    """For REST, without the leading `/api/v3`."""
    user: str | None = None
    writes: int = 0
    """One for a REST write or a push; for GraphQL, the number of mutations."""
    points: int = 0
    """What a GraphQL document costs against GitHub's hourly limit."""
    names: tuple[str, ...] = ()
    """The top-level fields of a GraphQL document, or the refs of a push."""
    keys: tuple[str, ...] = field(default=(), repr=False)
    """The names that a GraphQL reply gives those fields, which can be aliases."""
    status: int | None = None
    """None while the call is in flight, and if its connection was dropped."""
    repository: str | None = None
    """For GraphQL, known only once the call has been applied."""
    applied: bool = field(default=False, repr=False)
    faulted: bool = field(default=False, repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: Any = field(default=None, repr=False)
    reply: Any = field(default=None, repr=False)

    @property
    def is_api(self) -> bool:
        return self.kind in ("rest", "graphql")

    @property
    def document(self) -> str:
        query = self.body.get("query") if isinstance(self.body, dict) else None
        return query if isinstance(query, str) else ""

    @property
    def variables(self) -> Any:
        return (self.body.get("variables") if isinstance(self.body, dict) else None) or {}


class Traffic:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.most_at_once = 0
        """The largest number of API requests that were in flight together."""

    def __iter__(self) -> Iterator[Call]:
        return iter(list(self.calls))

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.calls)) or "no traffic"

    def clear(self) -> None:
        self.calls, self.most_at_once = [], 0

    @property
    def requests(self) -> list[Call]:
        return [call for call in self if call.is_api]

    @property
    def reads(self) -> list[Call]:
        return [call for call in self.requests if not call.writes]

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.requests if call.writes]

    @property
    def write_count(self) -> int:
        """API writes, counting each one of a batch."""
        return sum(call.writes for call in self.requests)

    @property
    def fetches(self) -> list[Call]:
        return [call for call in self if call.kind == "fetch"]

    @property
    def pushes(self) -> list[Call]:
        return [call for call in self if call.kind == "push"]

    @property
    def git_connections(self) -> list[Call]:
        """One for each git command, also for a push that found nothing to send."""
        return [call for call in self if call.kind in ("fetch", "handshake")]
