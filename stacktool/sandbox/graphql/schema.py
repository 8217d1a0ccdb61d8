"""Builds the schema from schema.graphql, filling in what GitHub repeats for every type."""

import re
from importlib.resources import files

from graphql import (
    GraphQLArgument,
    GraphQLField,
    GraphQLInputField,
    GraphQLInputObjectType,
    GraphQLInt,
    GraphQLInterfaceType,
    GraphQLObjectType,
    GraphQLSchema,
    GraphQLString,
    build_schema,
    get_named_type,
)

_IRREGULAR = {
    "CommitHistory": ("Commit", "CommitEdge"),
    "ComparisonCommit": ("Commit", "CommitEdge"),
    "TeamMember": ("User", "TeamMemberEdge"),
}
_PAGING = {"first": GraphQLInt, "last": GraphQLInt, "after": GraphQLString, "before": GraphQLString}


def is_connection(field: GraphQLField) -> bool:
    return get_named_type(field.type).name.endswith("Connection")


def load_schema() -> GraphQLSchema:
    text = re.sub(r"#.*", "", files(__package__).joinpath("schema.graphql").read_text("utf-8"))
    for name in sorted(set(re.findall(r": (\w+)Connection\b", text))):
        node, edge = _IRREGULAR.get(name, (name, f"{name}Edge"))
        total = "" if name == "SearchResultItem" else "totalCount: Int!"
        text += f"""type {name}Connection {{
            nodes: [{node}] edges: [{edge}] pageInfo: PageInfo! {total}
        }}"""
        if edge == f"{name}Edge":
            text += f"type {edge} {{ cursor: String! node: {node}{'!' * (name == 'TeamMember')} }}"
    schema = build_schema(text, assume_valid=True, no_location=True)
    for name, kind in schema.type_map.items():
        if isinstance(kind, GraphQLInputObjectType) and name.endswith("Input"):
            kind.fields["clientMutationId"] = GraphQLInputField(GraphQLString)
        if isinstance(kind, GraphQLObjectType) and name.endswith("Payload"):
            kind.fields["clientMutationId"] = GraphQLField(GraphQLString)
        if isinstance(kind, GraphQLObjectType | GraphQLInterfaceType):
            for field in filter(is_connection, kind.fields.values()):
                field.args |= {key: GraphQLArgument(scalar) for key, scalar in _PAGING.items()}
    return schema
