"""Runs a GraphQL document, and shapes the result and its errors as GitHub does."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import graphql
from graphql import GraphQLError, GraphQLResolveInfo, GraphQLSchema

from stacktool.sandbox.graphql import (
    accounts,
    commits,
    mutations,
    permissions,
    pulls,
    refs,
    repositories,
    threads,
)
from stacktool.sandbox.graphql.paging import Estimate, page
from stacktool.sandbox.graphql.schema import is_connection, load_schema
from stacktool.sandbox.graphql.views import Context, ObjectAt, View
from stacktool.sandbox.model import records
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.model.tokens import Access

_VIEWS = {
    name: view
    for module in (accounts, commits, mutations, pulls, refs, repositories, threads)
    for name, view in vars(module).items()
    if isinstance(view, type) and issubclass(view, View)
}
_ATTRIBUTES = {
    "id": "node_id",
    "database_id": "id",
    "full_database_id": "id",
    "permalink": "url",
    "repository": "repo",
    "base_repository": "repo",
    "pull_request": "pull",
    "is_draft": "draft",
    "base_ref_name": "base",
    "base_ref_oid": "base_sha",
    "head_ref_name": "head",
    **dict.fromkeys(["started_at", "submitted_at", "enqueued_at"], "created_at"),
}
"""Fields that a record has under another name."""
_TYPENAMES = {
    "Pull": "PullRequest",
    "Comment": "IssueComment",
    "Review": "PullRequestReview",
    "Thread": "PullRequestReviewThread",
    "ReviewComment": "PullRequestReviewComment",
    "Check": "CheckRun",
    "Status": "StatusContext",
    "QueueEntry": "MergeQueueEntry",
    "Stack": "PullRequestStack",
}
_PEOPLE = ("Actor", "User", "RequestedReviewer")


@dataclass(frozen=True)
class Document:
    tree: graphql.DocumentNode | None = None
    operation: graphql.OperationDefinitionNode | None = None
    errors: list[GraphQLError] = field(default_factory=list)
    selected: frozenset[str] = frozenset()
    """Every `Type.field` in it."""

    @property
    def is_mutation(self) -> bool:
        return bool(self.operation and self.operation.operation.value == "mutation")

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(node.name.value for node in self._top_level)

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple((node.alias or node.name).value for node in self._top_level)

    @property
    def _top_level(self) -> list[graphql.FieldNode]:
        selections = self.operation.selection_set.selections if self.operation else ()
        return [node for node in selections if isinstance(node, graphql.FieldNode)]


@lru_cache(maxsize=512)
def prepare(text: str, operation_name: str | None) -> Document:
    """Parse and validate a GraphQL document. Any errors are kept in the result."""
    try:
        tree = graphql.parse(text)
    except GraphQLError as error:
        return Document(errors=[error])
    operation = graphql.get_operation_ast(tree, operation_name)
    errors = graphql.validate(_schema(), tree)
    if operation is None:
        errors.append(GraphQLError("An operation name is required"))
    return Document(tree, operation, errors, _selected(tree))


def _selected(tree: graphql.DocumentNode) -> frozenset[str]:
    """Return every `Type.field` that a document selects."""
    types, found = graphql.TypeInfo(_schema()), set()

    class Collector(graphql.Visitor):
        def enter_field(self, node: graphql.FieldNode, *_: object) -> None:
            found.add(f"{types.get_parent_type()}.{node.name.value}")

    graphql.visit(tree, graphql.TypeInfoVisitor(types, Collector()))
    return frozenset(found)


def execute(
    site: Site,
    viewer: records.User,
    access: Access,
    document: Document,
    variables: Any,
    seen: list[RepositoryState],
    charge: Callable[[int], None],
) -> dict[str, Any]:
    """Run a GraphQL document for a viewer, and return the reply with its data and errors.

    The repositories that it looks at are added to `seen`, and `charge` is given its points.
    """
    tree, operation, schema = document.tree, document.operation, _schema()
    root = schema.mutation_type if document.is_mutation else schema.query_type
    if document.errors or not (tree and operation and root):
        return {"errors": [error.formatted for error in document.errors]}
    if not isinstance(variables, dict):
        return {"errors": [{"message": "Variables are invalid JSON."}]}
    fragments = {
        node.name.value: node
        for node in tree.definitions
        if isinstance(node, graphql.FragmentDefinitionNode)
    }
    defaults = {
        node.variable.name.value: graphql.value_from_ast_untyped(node.default_value)
        for node in operation.variable_definitions or ()
        if node.default_value
    }
    estimate = Estimate(schema, fragments, defaults | variables)
    try:
        estimate.add(root, operation.selection_set)
    except Refusal as refusal:
        return {"errors": [{"type": refusal.kind, "message": str(refusal)}]}
    charge(estimate.cost)
    context = Context(site, viewer, access, seen, estimate.cost, estimate.nodes)
    if errors := permissions.query_errors(context, document.selected):
        return {"errors": errors}
    result = graphql.execute_sync(
        schema,
        tree,
        context_value=context,
        variable_values=variables,
        operation_name=operation.name.value if operation.name else None,
        type_resolver=_typename,
    )
    reply: dict[str, Any] = {} if result.data is None else {"data": result.data}
    if failures := [*context.refusals, *(result.errors or ())]:
        reply["errors"] = [_format(error) for error in failures]
    return reply


def _format(error: GraphQLError) -> dict[str, Any]:
    """Return an error as GitHub's JSON, or raise its cause if that is a sandbox bug."""
    cause = error.original_error
    if isinstance(cause, Refusal):
        return {"type": cause.kind, **error.formatted}
    if cause and error.path:
        raise cause
    return dict(error.formatted)


@cache
def _schema() -> GraphQLSchema:
    schema = load_schema()
    for owner, kind in schema.type_map.items():
        if isinstance(kind, graphql.GraphQLObjectType) and not owner.startswith("__"):
            for name, definition in kind.fields.items():
                definition.resolve = _resolver(owner, _snake(name), definition)
    return schema


def _resolver(owner: str, name: str, definition: graphql.GraphQLField) -> Callable[..., Any]:
    """Return the function that resolves one field, with its permissions and paging."""
    view = _VIEWS.get(owner)
    method = getattr(view, name, None)
    attribute = _ATTRIBUTES.get(name, name)
    convert = _converter(graphql.get_named_type(definition.type))
    paged = is_connection(definition)

    def fetch(source: Any, context: Context, arguments: dict[str, Any]) -> Any:
        if view and method:
            given = {_snake(key): value for key, value in arguments.items() if value is not None}
            return method(view(context, source), **given)
        return source.get(name) if isinstance(source, dict) else getattr(source, attribute)

    def resolve(source: Any, info: "GraphQLResolveInfo[Context]", /, **arguments: Any) -> Any:
        permissions.check_field(info.context, owner, name, source)
        if paged:
            window = {key: arguments.pop(key, None) for key in ("first", "last", "after", "before")}
            return page(fetch(source, info.context, arguments), **window)
        value = fetch(source, info.context, arguments)
        if owner == "StatusCheckRollupContextConnection" and name == "nodes":
            return [permissions.shown(info.context, node) for node in value]
        value = value if value is None or convert is None else convert(value, info.context.site)
        permissions.check_person(info.context, value)
        return value

    def mutate(source: Any, info: "GraphQLResolveInfo[Context]", /, input: dict[str, Any]) -> Any:
        context, arguments = info.context, dict(input)
        context.mutations += 1
        limit = context.site.limits.mutations_per_request
        if limit is not None and context.mutations > limit:
            message = "Resource limits for this query exceeded."
            raise Refusal(422, message, kind="RESOURCE_LIMITS_EXCEEDED")
        permissions.check_mutation(context, name, arguments)
        echo = {"client_mutation_id": arguments.pop("clientMutationId", None)}
        try:
            return fetch(source, context, arguments) | echo
        except Refusal as refusal:
            if (name, refusal.kind) != ("create_pull_request", "UNPROCESSABLE"):
                raise
            # A refused creation still has a payload, whose pull request is null.
            path = info.path.as_list()
            context.refusals.append(graphql.located_error(refusal, info.field_nodes, path))
            return echo

    return mutate if owner == "Mutation" else resolve


def _converter(kind: graphql.GraphQLNamedType) -> Callable[[Any, Site], Any] | None:
    """Return the function, if any, that turns a record's value into this GraphQL type.

    Records hold times as numbers, people as logins, and states in lower case.
    """
    if kind.name in ("DateTime", "GitTimestamp"):
        return lambda value, site: timestamp(value)
    if kind.name == "BigInt":
        return lambda value, site: str(value)
    if kind.name in _PEOPLE:
        return _person
    if isinstance(kind, graphql.GraphQLEnumType):
        return lambda v, site: v.upper() if isinstance(v, str) else [item.upper() for item in v]
    return None


def _person(value: Any, site: Site) -> Any:
    """Turn a login or a team's name into its record, and pass anything else through."""
    if isinstance(value, str):
        return site.teams.get(value.lower()) or site.add_user(value)
    return value


def _typename(value: Any, info: "GraphQLResolveInfo[Context]", abstract: object) -> str:
    if isinstance(value, dict):
        return str(value["__typename"])
    if isinstance(value, ObjectAt):
        return str(value.repo.objects.kind(value.oid)).capitalize()
    if isinstance(value, records.User) and value.is_bot:
        return "Bot"
    return _TYPENAMES.get(type(value).__name__, type(value).__name__)


@cache
def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
