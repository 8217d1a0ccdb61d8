"""What GraphQL keeps from a token: a field, one node of a list, or the whole query."""

from typing import Any

from stacktool.sandbox.graphql.accounts import repository_of
from stacktool.sandbox.graphql.views import Context, Object
from stacktool.sandbox.model.checks import Check, Status
from stacktool.sandbox.model.records import Team

_READS = {
    "contents": (
        "Repository.default_branch_ref",
        "Repository.ref",
        "Repository.refs",
        "Repository.object",
        "Repository.pull_request_templates",
    ),
    "pull_requests": (
        "Repository.pull_request",
        "Repository.pull_requests",
        "Ref.associated_pull_requests",
        "Commit.associated_pull_requests",
    ),
    "issues": ("Repository.issue", "Repository.issues"),
    "checks": ("Commit.check_suites",),
    "statuses": ("Commit.status",),
}
_NEEDS = {field: f"{name}=read" for name, fields in _READS.items() for field in fields}
_MOVING_BRANCHES = (
    "merge_pull_request",
    "enqueue_pull_request",
    "dequeue_pull_request",
    "update_refs",
)
_NODES = {Check: "checks=read", Status: "statuses=read"}


def check_field(context: Context, owner: str, name: str, source: Any) -> None:
    """Refuse to read the field `owner.name` if the token lacks the permission for it."""
    if need := _NEEDS.get(f"{owner}.{name}"):
        context.access.require(need, private=_is_private(source))


def check_mutation(context: Context, name: str, arguments: Object) -> None:
    """Refuse a mutation if the token lacks the permission for it."""
    if name in _MOVING_BRANCHES:
        need = "contents=write"
    elif "pull_request" in name or "review" in name:
        need = "pull_requests=write"
    else:
        need = "issues=write; pull_requests=write"
    subjects = (context.site.nodes.get(str(value)) for value in arguments.values())
    is_private = _is_private(next(filter(None, subjects), None))
    context.access.require(need, private=is_private)
    if name.endswith("resolve_review_thread"):
        # Apps are said to need this too, although no branch moves.
        context.access.require("contents=write", private=is_private)


def shown(context: Context, node: Any) -> Any:
    """Return a check or status, or the refusal that replaces it if the token may not see it."""
    need = _NODES.get(type(node))
    if need and not context.access.allows(need, private=_is_private(node)):
        return context.access.refusal(need)
    return node


def check_person(context: Context, person: Any) -> None:
    """Refuse to show a team to a fine-grained or App token that may not read members."""
    if isinstance(person, Team) and context.access.kind != "classic":
        context.access.require("members=read")


def query_errors(context: Context, selected: frozenset[str]) -> list[Object]:
    """Return the errors that fail a whole query before it runs: an old server, or a scope."""
    if "PullRequest.statusCheckRollup" in selected and context.site.version < (3, 15):
        return [{"message": "Field 'statusCheckRollup' doesn't exist on type 'PullRequest'"}]
    if context.access.kind != "classic" or context.access.allows("members=read"):
        return []
    refusal = context.access.refusal("members=read")
    needs = "field requires one of the following scopes: ['read:org']"
    return [
        {"type": refusal.kind, "message": f"{refusal} The '{field.removeprefix('Team.')}' {needs}"}
        for field in sorted(selected)
        if field.startswith("Team.")
    ]


def _is_private(record: Any) -> bool:
    repo = repository_of(record)
    return repo is None or repo.settings.private
