"""A pull request's timeline: its events, comments, reviews and commits in one list."""

from stacktool.sandbox.graphql.views import Object, ObjectAt, object_at
from stacktool.sandbox.model.clock import parse_timestamp
from stacktool.sandbox.model.records import Event, Pull, Record


def timeline(
    pull: Pull, item_types: list[str] | None = None, since: str = ""
) -> list[Record | Object]:
    rows: list[tuple[float, int, str, Record | Object]] = []
    rows += [(c.created_at, c.id, "ISSUE_COMMENT", c) for c in pull.comments]
    rows += [(r.created_at, r.id, "PULL_REQUEST_REVIEW", r) for r in pull.reviews]
    for event in pull.events:
        kind = "renamed_title" if event.kind == "renamed" else event.kind
        item = _event(pull, event, f"{kind.title().replace('_', '')}Event")
        rows.append((event.created_at, event.id, f"{kind.upper()}_EVENT", item))
    for commit in pull.commits:
        # A commit is placed by the date that it claims, not by when it was pushed.
        item = {"__typename": "PullRequestCommit", "commit": ObjectAt(pull.repo, commit.sha)}
        rows.append((commit.committer.time, 0, "PULL_REQUEST_COMMIT", item))
    start = parse_timestamp(since) if since else 0
    return [
        item
        for moment, _, kind, item in sorted(rows, key=lambda row: row[:2])
        if moment >= start and (item_types is None or kind in item_types)
    ]


def _event(pull: Pull, event: Event, typename: str) -> Object:
    """Return a timeline event with the fields of every event type, for the schema to pick."""
    details = event.details
    commit = object_at(pull.repo, details.get("commit"))
    return {
        **details,
        "__typename": typename,
        "id": event.node_id,
        "actor": event.actor,
        "created_at": event.created_at,
        "commit": commit,
        "closer": commit,
        "after_commit": commit,
        "before_commit": object_at(pull.repo, details.get("before")) or commit,
        "merge_ref_name": pull.base,
        "old_base": details.get("old"),
        "new_base": details.get("new"),
        "previous_ref_name": details.get("old"),
        "current_ref_name": details.get("new"),
        "previous_title": details.get("previous"),
        "current_title": details.get("current"),
        "dismissal_message": details.get("message"),
        "previous_review_state": details.get("state"),
        "requested_reviewer": details.get("reviewer"),
    }
