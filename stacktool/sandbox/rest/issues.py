"""Routes for issues, which include pull requests: comments, reactions, labels and events."""

from collections.abc import Iterable
from typing import TypeVar

from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model import issues, pulls
from stacktool.sandbox.model.clock import parse_timestamp
from stacktool.sandbox.model.records import Comment, Event, Issue, Pull, Record, Review
from stacktool.sandbox.model.refusals import Invalid, NotFound, Refusal
from stacktool.sandbox.rest import conversation_shapes as shapes
from stacktool.sandbox.rest.routing import Json, Request, found, route

R = TypeVar("R", bound=Record)
I = TypeVar("I", bound=Issue)  # noqa: E741


def ordered(request: Request, records: Iterable[R], direction: str) -> list[R]:
    """Filter and sort records by the request's `since` and `sort`, in `direction`."""
    since = int(parse_timestamp(request.query("since"))) if request.query("since") else 0
    by_update = request.query("sort") == "updated"
    return sorted(
        (record for record in records if record.updated_at >= since),
        key=lambda record: (record.updated_at if by_update else 0, record.id),
        reverse=direction == "desc",
    )


def in_state(request: Request, records: Iterable[I]) -> list[I]:
    state = request.query("state", "open")
    return [it for it in records if state == "all" or (it.state == "open") == (state == "open")]


@route("GET R/issues")
def list_issues(request: Request) -> Reply:
    wanted = {name.strip().lower() for name in request.query("labels").split(",") if name}
    listed = [
        issue
        for issue in in_state(request, _everything(request))
        if wanted <= set(map(str.lower, issue.labels))
        and request.query("creator") in ("", issue.author)
    ]
    return request.page(ordered(request, listed, request.query("direction", "desc")), shapes.issue)


@route("POST R/issues", status=201)
def create_issue(request: Request) -> Json:
    title, body = request.required("title", str), request.optional("body", str) or ""
    request.site.limits.create(request.me, request.site.clock.now())
    issue = issues.open_issue(request.repo, request.me, title, body)
    if request.repo.allows(request.me, "write"):
        issues.add_labels(issue, request.me, request.optional("labels", list) or [])
    return shapes.issue(issue)


@route("POST R/issues/{issue_number}/assignees", status=201)
def add_assignees(request: Request) -> Json:
    """Assign users to an issue, and silently skip those who cannot be assigned."""
    issue, repo = request.issue, request.repo
    for name in request.optional("assignees", list) or []:
        user = request.site.users.get(str(name).lower())
        may = user and repo.association(user.login) != "NONE" and repo.allows(request.me, "triage")
        if user and may and user.login not in issue.assignees:
            issue.assignees.append(user.login)
    return shapes.issue(issue)


@route("GET R/issues/{issue_number}")
def get_issue(request: Request) -> Json:
    return shapes.issue(request.issue)


@route("PATCH R/issues/{issue_number}")
def update_issue(request: Request) -> Json:
    request.require_author_or_writer(request.issue.author)
    changes = {name: request.optional(name, str) for name in ("title", "body", "state")}
    pulls.update(request.issue, request.me, **changes)
    return shapes.issue(request.issue)


@route("GET R/issues/comments")
def all_comments(request: Request) -> Reply:
    comments = (comment for issue in _everything(request) for comment in issue.comments)
    direction = request.query("direction", "desc") if request.query("sort") else "asc"
    return request.page(ordered(request, comments, direction), shapes.comment)


@route("GET R/issues/{issue_number}/comments")
def comments(request: Request) -> Reply:
    return request.page(ordered(request, request.issue.comments, "asc"), shapes.comment)


@route("POST R/issues/{issue_number}/comments", status=201)
def add_comment(request: Request) -> Json:
    issue, body = request.issue, request.required("body", str)
    request.site.limits.create(request.me, request.site.clock.now())
    return shapes.comment(issues.add_comment(issue, request.me, body))


@route("GET R/issues/comments/{comment_id}")
def get_comment(request: Request) -> Json:
    return shapes.comment(_comment(request))


@route("PATCH R/issues/comments/{comment_id}")
def edit_comment(request: Request) -> Json:
    comment = _comment(request)
    request.require_author_or_writer(comment.author)
    issues.edit_comment(comment, request.me, request.required("body", str))
    return shapes.comment(comment)


@route("DELETE R/issues/comments/{comment_id}", status=204)
def delete_comment(request: Request) -> None:
    request.require_author_or_writer(_comment(request).author)
    issues.delete_comment(_comment(request), request.me)


@route("GET R/issues/comments/{comment_id}/reactions")
def reactions(request: Request) -> Reply:
    listed = [r for r in _comment(request).reactions if request.query("content") in ("", r.content)]
    return request.page(listed, lambda reaction: shapes.reaction(request.repo, reaction))


@route("POST R/issues/comments/{comment_id}/reactions")
def react(request: Request) -> Reply:
    comment = _comment(request)
    before = len(comment.reactions)
    reaction = issues.react(comment, request.me, request.required("content", str))
    status = 201 if len(comment.reactions) > before else 200
    return Reply(status, shapes.reaction(request.repo, reaction))


@route("GET R/labels")
def labels(request: Request) -> Reply:
    repo = request.repo
    return request.page(sorted(repo.labels), lambda name: shapes.label(repo, repo.labels[name]))


@route("POST R/labels", "write", 201)
def create_label(request: Request) -> Json:
    name = request.required("name", str)
    if name.lower() in request.repo.labels:
        raise Invalid(None, resource="Label", field="name", code="already_exists")
    label = issues.ensure_label(request.repo, name)
    label.color = request.optional("color", str) or label.color
    label.description = request.optional("description", str)
    return shapes.label(request.repo, label)


@route("GET R/labels/{name}")
def get_label(request: Request) -> Json:
    repo = request.repo
    return shapes.label(repo, found(repo.labels.get(request.parts["name"].lower())))


@route("GET R/issues/{issue_number}/labels")
def issue_labels(request: Request) -> Reply:
    return request.page(shapes.labels(request.issue), dict)


@route("POST R/issues/{issue_number}/labels", "triage")
def add_labels(request: Request) -> list[Json]:
    issues.add_labels(request.issue, request.me, _label_names(request))
    return shapes.labels(request.issue)


@route("PUT R/issues/{issue_number}/labels", "triage")
def set_labels(request: Request) -> list[Json]:
    issues.set_labels(request.issue, request.me, _label_names(request))
    return shapes.labels(request.issue)


@route("DELETE R/issues/{issue_number}/labels/{name}", "triage")
def remove_label(request: Request) -> list[Json]:
    issue, name = request.issue, request.parts["name"]
    if name.lower() not in map(str.lower, issue.labels):
        raise Refusal(404, "Label does not exist")
    issues.remove_labels(issue, request.me, [name])
    return shapes.labels(issue)


@route("GET R/issues/events")
def all_events(request: Request) -> Reply:
    events = (event for issue in _everything(request) for event in issue.events)
    newest_first = sorted(events, key=lambda event: -event.id)
    return request.page(newest_first, lambda e: {**shapes.event(e), "issue": shapes.issue(e.issue)})


@route("GET R/issues/{issue_number}/events")
def events(request: Request) -> Reply:
    return request.page(request.issue.events, shapes.event)


@route("GET R/issues/{issue_number}/timeline")
def timeline(request: Request) -> Reply:
    def shape(item: Event | Comment | Review) -> Json:
        if isinstance(item, Comment):
            comment = shapes.comment(item)
            return {**comment, "event": "commented", "actor": comment["user"]}
        if isinstance(item, Review):
            return {**shapes.review(item), "event": "reviewed", "state": item.state.lower()}
        return shapes.event(item)

    issue = request.issue
    items: list[Event | Comment | Review] = [*issue.events, *issue.comments]
    items += issue.reviews if isinstance(issue, Pull) else []
    return request.page(sorted(items, key=lambda item: item.id), shape)


def _everything(request: Request) -> list[Issue]:
    return [*request.repo.issues.values(), *request.repo.pulls.values()]


def _comment(request: Request) -> Comment:
    comment = request.record(Comment, "comment_id")
    if comment.issue.repo is not request.repo:
        raise NotFound
    return comment


def _label_names(request: Request) -> list[str]:
    body = request.incoming.json()
    items = body if isinstance(body, list) else request.required("labels", list)
    return [str(item.get("name", "") if isinstance(item, dict) else item) for item in items]
