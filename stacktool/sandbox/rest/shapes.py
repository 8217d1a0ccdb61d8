"""Accounts, repositories, commits and checks as JSON, with every field that GitHub promises."""

from typing import Any

from stacktool.sandbox.git.objects import Identity
from stacktool.sandbox.git.trees import ChangedFile
from stacktool.sandbox.model.checks import Check, CheckSuite, Status
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.records import Pull, Record, Team
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState

Json = dict[str, Any]
PERMISSIONS = dict.fromkeys(
    ["actions", "checks", "contents", "issues", "pull_requests", "statuses"], "write"
) | {"metadata": "read"}

_USER_LINKS = (
    "events followers following gists organizations received_events repos starred subscriptions"
)
_REPOSITORY_LINKS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones notifications pulls releases
    stargazers statuses subscribers subscription tags teams trees
"""
_REPOSITORY_COUNTS = """
    forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count
"""
_REPOSITORY_SWITCHES = (
    "archived disabled has_discussions has_downloads has_pages has_projects has_wiki"
)


def links(url: str, names: str) -> Json:
    """Return a `NAME_url` field below `url` for each of the space-separated names."""
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def identified(record: Record) -> Json:
    """Return the id and time fields that the JSON of every record has."""
    return {
        "id": record.id,
        "node_id": record.node_id,
        "created_at": timestamp(record.created_at),
        "updated_at": timestamp(record.updated_at),
    }


def user(site: Site, login: str) -> Json:
    account, url = site.users.get(login.lower()), f"{site.api_url}/users/{login}"
    return {
        **links(url, _USER_LINKS),
        "login": login,
        "id": account.id if account else 1,
        "node_id": account.node_id if account else f"O_{login}",
        "type": "Organization" if account is None else "Bot" if account.is_bot else "User",
        "url": url,
        "html_url": f"{site.url}/{login}",
        "avatar_url": f"{site.url}/avatars/{login}",
        "gravatar_id": "",
        "site_admin": False,
    }


def team(site: Site, it: Team) -> Json:
    url = f"{site.api_url}/orgs/{it.organization}/teams/{it.slug}"
    return {
        **links(url, "members repositories"),
        "id": it.id,
        "node_id": it.node_id,
        "name": it.slug,
        "slug": it.slug,
        "url": url,
        "html_url": f"{site.url}/orgs/{it.organization}/teams/{it.slug}",
        "description": None,
        "parent": None,
        "permission": "pull",
        "type": "organization",
    }


def app(site: Site, login: str) -> Json:
    slug, number = login.removesuffix("[bot]"), site.app_ids[login]
    return {
        **dict.fromkeys(["external_url", "html_url"], f"{site.url}/apps/{slug}"),
        **dict.fromkeys(["created_at", "updated_at"], timestamp(0)),
        "id": number,
        "node_id": f"A_{number}",
        "slug": slug,
        "name": slug,
        "owner": user(site, "octocat"),
        "description": None,
        "permissions": PERMISSIONS,
        "events": [],
    }


def repository(repo: RepositoryState) -> Json:
    settings = repo.settings
    return {
        **identified(repo),
        **links(repo.api_url, _REPOSITORY_LINKS),
        **dict.fromkeys(_REPOSITORY_COUNTS.split(), 0),
        **dict.fromkeys(_REPOSITORY_SWITCHES.split(), False),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
        **dict.fromkeys(["clone_url", "git_url", "ssh_url", "svn_url"], repo.clone_url),
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": user(repo.site, repo.owner),
        "url": repo.api_url,
        "html_url": repo.url,
        "private": settings.private,
        "fork": repo.parent is not None,
        "has_issues": True,
        "default_branch": repo.default_branch,
        "pushed_at": timestamp(repo.ref_log[-1].time if repo.ref_log else repo.created_at),
        "allow_merge_commit": "merge" in settings.merge_methods,
        "allow_squash_merge": "squash" in settings.merge_methods,
        "allow_rebase_merge": "rebase" in settings.merge_methods,
        "delete_branch_on_merge": settings.delete_on_merge,
    }


def pointer(repo: RepositoryState, sha: str) -> Json:
    """Return the short JSON for a git object: its id and a URL."""
    return {"sha": sha, "url": f"{repo.api_url}/commits/{sha}"}


def person(identity: Identity) -> Json:
    return {"name": identity.name, "email": identity.email, "date": timestamp(identity.time)}


def commit(repo: RepositoryState, sha: str) -> Json:
    it, url = repo.objects.commit(sha), f"{repo.api_url}/commits/{sha}"
    author, committer = (repo.site.user_with_email(i.email) for i in (it.author, it.committer))
    return {
        **pointer(repo, sha),
        "node_id": f"G_{repo.id}_{sha}",
        "html_url": f"{repo.url}/commit/{sha}",
        "comments_url": f"{url}/comments",
        "author": author and user(repo.site, author.login),
        "committer": committer and user(repo.site, committer.login),
        "parents": [pointer(repo, parent) for parent in it.parents],
        "commit": {
            "url": url,
            "author": person(it.author),
            "committer": person(it.committer),
            "message": it.message,
            "tree": pointer(repo, it.tree),
            "comment_count": 0,
        },
    }


def changed_file(repo: RepositoryState, file: ChangedFile) -> Json:
    return {
        **links(f"{repo.api_url}/git/blobs/{file.sha}", "blob raw contents"),
        **({"previous_filename": file.previous_path} if file.previous_path else {}),
        "filename": file.path,
        "sha": file.sha,
        "status": file.status,
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
    }


def status(it: Status) -> Json:
    return {
        **identified(it),
        "url": f"{it.repo.api_url}/statuses/{it.sha}",
        "avatar_url": None,
        "state": it.state,
        "context": it.context,
        "description": it.description,
        "target_url": it.target_url,
        "creator": user(it.repo.site, it.creator),
    }


def short_pull(pull: Pull) -> Json:
    repo = pull.repo
    home = {"id": repo.id, "name": repo.name, "url": repo.api_url}
    return {
        "id": pull.id,
        "number": pull.number,
        "url": f"{repo.api_url}/pulls/{pull.number}",
        "head": {"ref": pull.head, "sha": pull.head_sha, "repo": home},
        "base": {"ref": pull.base, "sha": pull.base_sha, "repo": home},
    }


def pulls_at(repo: RepositoryState, sha: str) -> list[Json]:
    """Return the open pull requests whose head is this commit, except those from forks."""
    return [short_pull(p) for p in repo.open_pulls() if p.head_sha == sha and p.head_repo is repo]


def check(it: Check) -> Json:
    repo = it.suite.repo
    url = f"{repo.api_url}/check-runs/{it.id}"
    return {
        "id": it.id,
        "node_id": it.node_id,
        "name": it.name,
        "head_sha": it.suite.sha,
        "url": url,
        "html_url": it.url,
        "details_url": it.details_url,
        "external_id": None,
        "status": it.status,
        "conclusion": it.conclusion,
        "started_at": timestamp(it.created_at),
        "completed_at": timestamp(it.completed_at),
        "check_suite": {"id": it.suite.id},
        "app": app(repo.site, it.suite.app),
        "pull_requests": pulls_at(repo, it.suite.sha),
        "output": {
            "title": it.title,
            "summary": it.summary,
            "text": it.text,
            "annotations_count": len(it.annotations),
            "annotations_url": f"{url}/annotations",
        },
    }


def check_suite(it: CheckSuite) -> Json:
    return {
        **identified(it),
        "head_sha": it.sha,
        "head_branch": it.branch,
        "status": it.status,
        "conclusion": it.conclusion,
        "pull_requests": pulls_at(it.repo, it.sha),
    }


def workflow_run(it: CheckSuite) -> Json:
    url = f"{it.repo.api_url}/actions/runs/{it.id}"
    return {
        **check_suite(it),
        **links(url, "artifacts cancel check_suite jobs logs rerun workflow"),
        **dict.fromkeys(["repository", "head_repository"], repository(it.repo)),
        "name": it.workflow,
        "display_title": it.repo.objects.commit(it.sha).title,
        "path": f".github/workflows/{it.workflow}.yml",
        "event": it.event,
        "run_number": it.id,
        "run_attempt": it.attempt,
        "check_suite_id": it.id,
        "workflow_id": it.workflow_id,
        "url": url,
        "html_url": it.url,
        "head_commit": None,
    }
