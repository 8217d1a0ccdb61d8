"""What issues and pull requests have in common: text, comments, labels and closing."""

import re
from collections.abc import Iterable

from stacktool.sandbox.model.records import Comment, Issue, Label, Pull, Reaction
from stacktool.sandbox.model.refusals import Invalid, Refusal
from stacktool.sandbox.model.state import RepositoryState

REACTIONS = {
    "+1": "THUMBS_UP",
    "-1": "THUMBS_DOWN",
    **{name: name.upper() for name in ("laugh", "confused", "heart", "hooray", "rocket", "eyes")},
}
_KEYWORD = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"


def check_text(title: str | None, body: str | None) -> None:
    """Refuse a blank title, and a title or a body that is longer than GitHub allows."""
    if title is not None and not title.strip():
        raise Invalid(
            None,
            resource="Issue",
            field="title",
            code="missing_field",
            graphql="Title can't be blank",
        )
    for name, text, limit in (("title", title, 256), ("body", body, 65536)):
        if text and len(text) > limit:
            raise _too_long("Issue", name, limit)


def open_issue(repo: RepositoryState, who: str, title: str, body: str) -> Issue:
    check_text(title, body)
    issue = Issue(repo=repo, number=repo.next_number(), title=title, body=body, author=who)
    repo.issues[issue.number] = repo.site.register(issue)
    issue.announce("opened", who)
    return issue


def edit(issue: Issue, who: str, title: str | None, body: str | None) -> None:
    check_text(title, body)
    changes = {}
    if title is not None and (title := title.strip()) != issue.title:
        changes["title"] = {"from": issue.title}
        issue.record("renamed", who, previous=issue.title, current=title)
        issue.title = title
    if body is not None and body != issue.body:
        changes["body"] = {"from": issue.body}
        issue.touch()
        issue.versions = issue.versions or [(issue.author, issue.created_at, issue.body)]
        issue.versions.append((who, issue.updated_at, body))
        issue.body, issue.editor, issue.last_edited_at = body, who, issue.updated_at
    if changes:
        issue.announce("edited", who, changes=changes)


def close(issue: Issue, who: str, *, commit: str | None = None, state: str = "closed") -> None:
    if issue.state != "open":
        return
    issue.state, issue.closed_at = state, issue.repo.site.clock.now()
    if isinstance(issue, Pull):
        issue.lag = None
    issue.record("closed", who, commit=commit)
    issue.announce("closed", who)


def reopen(issue: Issue, who: str) -> None:
    if issue.state != "open":
        issue.state, issue.closed_at = "open", None
        issue.record("reopened", who)
        issue.announce("reopened", who)


def close_mentioned(repo: RepositoryState, text: str, who: str, commit: str | None) -> None:
    """Close the issues and pull requests that `text` names after a word such as "fixes"."""
    name, url = re.escape(repo.full_name), re.escape(repo.url)
    reference = rf"{_KEYWORD}(?:(?:{name})?#|{url}/(?:pull|issues)/)(\d+)\b"
    for number in re.findall(reference, text, re.IGNORECASE):
        if issue := repo.numbered(int(number)):
            close(issue, who, commit=commit)


def add_comment(issue: Issue, who: str, body: str) -> Comment:
    _check_comment(body)
    comment = issue.repo.site.register(Comment(issue=issue, author=who, body=body))
    issue.comments.append(comment)
    issue.touch()
    issue.repo.announce("issue_comment", "created", who, comment)
    return comment


def edit_comment(comment: Comment, who: str, body: str) -> None:
    _check_comment(body)
    repo, changes = comment.issue.repo, {"body": {"from": comment.body}}
    comment.body, comment.editor = body, who
    comment.updated_at = comment.last_edited_at = repo.site.clock.now()
    comment.issue.touch()
    repo.announce("issue_comment", "edited", who, comment, changes=changes)


def delete_comment(comment: Comment, who: str) -> None:
    repo = comment.issue.repo
    comment.issue.comments.remove(comment)
    comment.issue.touch()
    del repo.site.nodes[comment.node_id]
    repo.announce("issue_comment", "deleted", who, comment)


def react(comment: Comment, who: str, content: str) -> Reaction:
    if content not in REACTIONS:
        raise Refusal(422, f"Invalid request.\n\n{content} is not a kind of reaction.")
    for reaction in comment.reactions:
        if (reaction.author, reaction.content) == (who, content):
            return reaction
    comment.reactions.append(
        comment.issue.repo.site.register(Reaction(author=who, content=content))
    )
    return comment.reactions[-1]


def ensure_label(repo: RepositoryState, name: str) -> Label:
    if not name.strip() or len(name) > 50:
        raise Invalid(None, resource="Label", field="name", code="invalid")
    if name.lower() not in repo.labels:
        repo.labels[name.lower()] = repo.site.register(Label(name=name))
    return repo.labels[name.lower()]


def add_labels(issue: Issue, who: str, names: Iterable[str]) -> None:
    for label in [ensure_label(issue.repo, name) for name in names]:
        if label.name not in issue.labels:
            issue.labels.append(label.name)
            issue.record("labeled", who, label=label)
            issue.announce("labeled", who, label=label)


def remove_labels(issue: Issue, who: str, names: Iterable[str]) -> None:
    for label in [issue.repo.labels.get(name.lower()) for name in names]:
        if label and label.name in issue.labels:
            issue.labels.remove(label.name)
            issue.record("unlabeled", who, label=label)
            issue.announce("unlabeled", who, label=label)


def set_labels(issue: Issue, who: str, names: list[str]) -> None:
    wanted = {name.lower() for name in names}
    remove_labels(issue, who, [name for name in issue.labels if name.lower() not in wanted])
    add_labels(issue, who, names)


def _check_comment(body: str) -> None:
    if not body.strip():
        raise Invalid("Body cannot be blank", resource="IssueComment", field="body")
    # The limit is in bytes, whatever the message says.
    if len(body.encode()) > 4 * 65536:
        raise _too_long("IssueComment", "body", 65536)


def _too_long(resource: str, name: str, limit: int) -> Invalid:
    reason = f"{name} is too long (maximum is {limit} characters)"
    return Invalid(reason, resource=resource, field=name, graphql=reason.capitalize())
