"""Connections: cutting a list into pages, and the limits that GitHub checks before it runs."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLNamedType,
    GraphQLSchema,
    InlineFragmentNode,
    SelectionSetNode,
    get_named_type,
    value_from_ast_untyped,
)

from stacktool.sandbox.graphql.schema import is_connection
from stacktool.sandbox.model.refusals import Refusal

MAX_NODES = 500_000


def page(
    items: Sequence[Any],
    first: int | None = None,
    last: int | None = None,
    after: str | None = None,
    before: str | None = None,
) -> dict[str, Any]:
    """Return the page of `items` that the paging arguments select, as a GraphQL connection."""
    start = _position(after) + 1 if after else 0
    end = min(_position(before), len(items)) if before else len(items)
    if first is not None:
        end = min(end, start + first)
    if last is not None:
        start = max(start, end - last)
    edges = [{"cursor": cursor(index), "node": items[index]} for index in range(start, end)]
    return {
        "edges": edges,
        "nodes": items[start:end],
        "all": items,
        "total_count": len(items),
        "page_info": {
            "has_next_page": end < len(items),
            "has_previous_page": start > 0,
            "start_cursor": edges[0]["cursor"] if edges else None,
            "end_cursor": edges[-1]["cursor"] if edges else None,
        },
    }


def cursor(index: int) -> str:
    return base64.b64encode(b"cursor:%d" % index).decode()


def _position(text: str) -> int:
    try:
        return int(base64.b64decode(text).removeprefix(b"cursor:"))
    except ValueError:
        message = f"`{text}` does not appear to be a valid cursor."
        raise Refusal(422, message, kind="INVALID_CURSOR_ARGUMENTS") from None


@dataclass
class Estimate:
    """The most nodes that a document could return, and its cost against the rate limit."""

    schema: GraphQLSchema
    fragments: Mapping[str, FragmentDefinitionNode]
    variables: dict[str, Any]
    nodes: int = 0
    fetches: int = 0
    _known: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By the id of a selection, since a query spreads the same fragments many times."""

    @property
    def cost(self) -> int:
        return max(1, round(self.fetches / 100))

    def add(self, root: GraphQLNamedType, selections: SelectionSetNode) -> None:
        """Count an operation's nodes and fetches, and refuse it if the nodes are too many."""
        self.nodes, self.fetches = self._count(root, selections)
        if self.nodes > MAX_NODES:
            message = f"This query requests up to {self.nodes:,} possible nodes which exceeds "
            message += f"the maximum limit of {MAX_NODES:,}."
            raise Refusal(422, message, kind="MAX_NODE_LIMIT_EXCEEDED")

    def _count(self, parent: GraphQLNamedType, selections: SelectionSetNode) -> tuple[int, int]:
        """Return the most nodes that a selection can return, and the fetches that it takes."""
        if id(selections) in self._known:
            return self._known[id(selections)]
        nodes = fetches = 0
        for owner, node in self._fields(parent, selections):
            definition = getattr(owner, "fields", {}).get(node.name.value)
            if definition is None or node.selection_set is None:
                continue
            kind, size = get_named_type(definition.type), 1
            if is_connection(definition):
                size = self._size(kind, node, node.selection_set)
                nodes, fetches = nodes + size, fetches + 1
            inner = self._count(kind, node.selection_set)
            nodes, fetches = nodes + size * inner[0], fetches + size * inner[1]
        self._known[id(selections)] = nodes, fetches
        return nodes, fetches

    def _size(self, kind: GraphQLNamedType, node: FieldNode, selections: SelectionSetNode) -> int:
        """Return the page size asked of a connection, and refuse one that GitHub would refuse."""
        name = f"`{node.name.value}` connection"
        given = {
            argument.name.value: value_from_ast_untyped(argument.value, self.variables)
            for argument in node.arguments or ()
        }
        sizes = [given[key] for key in ("first", "last") if isinstance(given.get(key), int)]
        if len(sizes) == 2:
            message = f"Passing both `first` and `last` to paginate the {name} is not supported."
            raise Refusal(422, message, kind="INVALID_PAGINATION")
        if sizes and not 1 <= sizes[0] <= 100:
            message = (
                f"Requesting {sizes[0]} records on the {name} exceeds the limit of 100 records."
            )
            raise Refusal(422, message, kind="EXCESSIVE_PAGINATION")
        wanted = {inner.name.value for _, inner in self._fields(kind, selections)}
        if not sizes and wanted & {"nodes", "edges"}:
            message = f"You must provide a `first` or `last` value to properly paginate the {name}."
            raise Refusal(422, message, kind="MISSING_PAGINATION_BOUNDARIES")
        return int(sizes[0]) if sizes else 0

    def _fields(
        self, parent: GraphQLNamedType, selections: SelectionSetNode
    ) -> Iterator[tuple[GraphQLNamedType, FieldNode]]:
        """Yield each field of a selection with its parent type, looking into fragments."""
        for node in selections.selections:
            if isinstance(node, FieldNode):
                yield parent, node
            elif isinstance(node, FragmentSpreadNode | InlineFragmentNode):
                spread = (
                    self.fragments[node.name.value]
                    if isinstance(node, FragmentSpreadNode)
                    else node
                )
                condition = spread.type_condition
                owner = self.schema.type_map[condition.name.value] if condition else parent
                yield from self._fields(owner, spread.selection_set)
