"""Issues and pull requests, and all that hangs on them, as JSON."""

from stacktool.sandbox.model import merging
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.issues import REACTIONS
from stacktool.sandbox.model.records import Comment, Event, Issue, Label, Pull, Reaction, Review
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.rest.shapes import Json, identified, links, repository, team, user


def label(repo: RepositoryState, it: Label) -> Json:
    return {
        "id": it.id,
        "node_id": it.node_id,
        "url": f"{repo.api_url}/labels/{it.id}",
        "name": it.name,
        "color": it.color,
        "description": it.description or "",
        "default": False,
        "archived_at": None,
        "archived_by": None,
    }


def labels(it: Issue) -> list[Json]:
    return [label(it.repo, it.repo.labels[name.lower()]) for name in it.labels]


def issue(it: Issue) -> Json:
    url = _issue_url(it)
    shape = {
        **_conversation(it),
        **links(url, "comments events labels"),
        "url": url,
        "repository_url": it.repo.api_url,
        "comments": len(it.comments),
    }
    if isinstance(it, Pull):
        merged = {"merged_at": timestamp(it.merged_at)}
        shape |= {"draft": it.draft, "pull_request": _pull_links(it) | merged}
    return shape


def pull(it: Pull) -> Json:
    repo, url = it.repo, _pull_links(it)["url"]
    relations = "comments commits statuses html issue review_comments review_comment self"
    requested = review_requests(it)
    shape = {
        **_conversation(it),
        **_pull_links(it),
        **links(url, "comments commits review_comment review_comments statuses"),
        "_links": {name: {"href": url} for name in relations.split()},
        "issue_url": _issue_url(it),
        "draft": it.draft,
        "base": _side(repo, it.base, it.base_sha),
        "head": _side(it.head_repo, it.head, it.head_sha),
        "merged_at": timestamp(it.merged_at),
        "merge_commit_sha": it.merge_sha,
        "auto_merge": None,
        "requested_reviewers": requested["users"],
        "requested_teams": requested["teams"],
    }
    if repo.settings.native_stacks:
        shape["stack"] = it.stack and {
            "id": it.stack.id,
            "number": it.stack.number,
            "size": len(it.stack.pulls),
            "position": it.stack.pulls.index(it) + 1,
            "base": {"ref": it.stack.base, "sha": repo.tip(it.stack.base) or it.base_sha},
        }
    return shape


def full_pull(it: Pull, viewer: str) -> Json:
    return {
        **pull(it),
        "additions": sum(file.additions for file in it.changed_files),
        "deletions": sum(file.deletions for file in it.changed_files),
        "changed_files": len(it.changed_files),
        "commits": len(it.commits),
        "comments": len(it.comments),
        "review_comments": sum(len(thread.seen_by(None)) for thread in it.threads),
        "maintainer_can_modify": it.maintainer_can_modify,
        "mergeable": merging.mergeable(it),
        "mergeable_state": merging.merge_state(it, viewer),
        "merged": it.state == "merged",
        "merged_by": it.merged_by and user(it.repo.site, it.merged_by),
    }


def review_requests(it: Pull) -> Json:
    site, names = it.repo.site, it.requested_reviewers
    return {
        "users": [user(site, name) for name in names if "/" not in name],
        "teams": [team(site, site.teams[name.lower()]) for name in names if "/" in name],
    }


def review(it: Review) -> Json:
    repo, url = it.pull.repo, _pull_links(it.pull)["url"]
    return {
        **_authored(repo, it.author),
        "id": it.id,
        "node_id": it.node_id,
        "body": it.body,
        "state": it.state,
        "commit_id": it.sha,
        "submitted_at": timestamp(it.created_at),
        "html_url": it.url,
        "pull_request_url": url,
        "_links": {"html": {"href": it.url}, "pull_request": {"href": url}},
    }


def comment(it: Comment) -> Json:
    url = f"{it.issue.repo.api_url}/issues/comments/{it.id}"
    counts = {name: sum(r.content == name for r in it.reactions) for name in REACTIONS}
    return {
        **identified(it),
        **_authored(it.issue.repo, it.author),
        "body": it.body,
        "url": url,
        "html_url": it.url,
        "issue_url": _issue_url(it.issue),
        "reactions": {"url": f"{url}/reactions", "total_count": len(it.reactions), **counts},
    }


def reaction(repo: RepositoryState, it: Reaction) -> Json:
    return {**identified(it), "user": user(repo.site, it.author), "content": it.content}


def event(it: Event) -> Json:
    repo, details = it.issue.repo, it.details
    sha = details.get("commit")
    shape = {
        **identified(it),
        "url": f"{repo.api_url}/issues/events/{it.id}",
        "event": it.kind,
        "actor": user(repo.site, it.actor),
        "commit_id": sha,
        "commit_url": sha and f"{repo.api_url}/commits/{sha}",
        "performed_via_github_app": None,
    }
    if "label" in details:
        shape["label"] = {"name": details["label"].name, "color": details["label"].color}
    if "previous" in details:
        shape["rename"] = {"from": details["previous"], "to": details["current"]}
    if "review" in details:
        shape["dismissed_review"] = {
            "review_id": details["review"].id,
            "state": details["state"].lower(),
            "dismissal_message": details["message"],
        }
    if name := details.get("reviewer"):
        shape["review_requester"] = shape["actor"]
        if group := repo.site.teams.get(name.lower()):
            shape["requested_team"] = team(repo.site, group)
        else:
            shape["requested_reviewer"] = user(repo.site, name)
    return shape


def _authored(repo: RepositoryState, login: str) -> Json:
    return {"user": user(repo.site, login), "author_association": repo.association(login)}


def _conversation(it: Issue) -> Json:
    return {
        **identified(it),
        **_authored(it.repo, it.author),
        "number": it.number,
        "html_url": it.url,
        "title": it.title,
        "body": it.body or None,
        "state": "open" if it.state == "open" else "closed",
        "closed_at": timestamp(it.closed_at),
        "labels": labels(it),
        "locked": False,
        "assignee": None,
        "assignees": [user(it.repo.site, login) for login in it.assignees],
        "milestone": None,
    }


def _issue_url(it: Issue) -> str:
    return f"{it.repo.api_url}/issues/{it.number}"


def _pull_links(it: Pull) -> Json:
    return {
        "url": f"{it.repo.api_url}/pulls/{it.number}",
        "html_url": it.url,
        "diff_url": f"{it.url}.diff",
        "patch_url": f"{it.url}.patch",
    }


def _side(repo: RepositoryState, branch: str, sha: str) -> Json:
    home = repository(repo)
    name = f"{repo.owner}:{branch}"
    return {"label": name, "ref": branch, "sha": sha, "repo": home, "user": home["owner"]}
