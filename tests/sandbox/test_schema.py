"""The sandbox's GraphQL schema is a part of GitHub's, and all of it answers."""

import graphql

from stacktool.sandbox.graphql.schema import load_schema
from tests.sandbox.contract import github_schema


def signatures(schema):
    """Everything that a schema declares, as a set of lines."""
    lines = set()
    for name, kind in schema.type_map.items():
        lines.add(f"{type(kind).__name__} {name}")
        lines |= {f"{name}.{value}" for value in getattr(kind, "values", ())}
        lines |= {f"{name} is {other.name}" for other in getattr(kind, "interfaces", ())}
        lines |= {f"{name} may be {other.name}" for other in getattr(kind, "types", ())}
        for key, field in getattr(kind, "fields", {}).items():
            lines.add(f"{name}.{key}: {field.type}{default(field)}")
            arguments = getattr(field, "args", {}).items()
            lines |= {f"{name}.{key}({n}: {a.type}{default(a)})" for n, a in arguments}
    return lines


def default(field):
    value = getattr(field.ast_node, "default_value", None)
    return f" = {graphql.print_ast(value)}" if value else ""


def test_the_schema_is_a_subset_of_githubs():
    assert signatures(load_schema()) - signatures(github_schema()) == set()


def test_nothing_that_github_requires_is_left_out():
    for name, kind in load_schema().type_map.items():
        real = github_schema().type_map[name]
        if graphql.is_input_object_type(kind):
            required = {k for k, f in real.fields.items() if graphql.is_required_input_field(f)}
            assert required <= kind.fields.keys(), name
        elif graphql.is_object_type(kind):
            for key, field in kind.fields.items():
                arguments = real.fields[key].args.items()
                required = {n for n, a in arguments if graphql.is_required_argument(a)}
                assert required <= field.args.keys(), f"{name}.{key}"
