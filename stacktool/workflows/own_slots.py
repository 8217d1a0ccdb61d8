"""Where the user's slots are. That takes their login and the team's prefix, so it is remembered."""

from stacktool.forge.protocol import Query, View
from stacktool.policy.config import POLICY_PATH, parse_policy
from stacktool.stack.slots import user_prefix
from stacktool.values import replace
from stacktool.workflows.context import Context
from stacktool.workflows.home import Home


def remembered_prefix(context: Context) -> str | None:
    seen = context.memory.seen
    return user_prefix(seen.branch_prefix, seen.viewer) if seen.viewer else None


def list_own_slots(context: Context) -> tuple[Query, View]:
    """A view that lists the user's branches, and the open pull requests that come from them."""
    seen = context.memory.seen
    query = Query(
        trunk=context.settings.trunk,
        prefix=remembered_prefix(context),
        listed_pulls=True,
        files=frozenset({POLICY_PATH}),
    )
    while True:
        view = Home(context, context.fork).read(query)
        seen.viewer = view.viewer
        seen.branch_prefix = parse_policy(view.files.get(POLICY_PATH)).submit.branch_prefix
        if query.prefix == remembered_prefix(context):
            return query, view
        query = replace(query, prefix=remembered_prefix(context))
