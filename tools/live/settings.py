"""Changing the repository's rules and settings, in a way that a later run can undo.

A ruleset has a name to know it by. The other two have none, so a branch is pushed as a note first.
"""

from tools.live.account import words
from tools.live.recording import Json
from tools.live.repository import Repository, until
from tools.live.verdicts import Needs

NAME = "stacktool live"
"""Of the run's rulesets and of its label."""
PROTECTED, DELETES = "live/protected-trunk", "live/deletes-merged-branches"


def protect(repo: Repository, *, spare_admins: bool = False, **sections: Json) -> None:
    blank = ("required_status_checks", "required_pull_request_reviews", "restrictions")
    request = dict.fromkeys(blank) | {"enforce_admins": not spare_admins} | sections
    _note(repo, PROTECTED)
    _change(repo, "branch protection", "PUT", _protection(repo), request)


def add_ruleset(repo: Repository, *rules: Json, spare_admins: bool = False) -> None:
    trunk = repo.default_branch
    admins = {"actor_id": 5, "actor_type": "RepositoryRole", "bypass_mode": "always"}
    request = {
        "name": NAME,
        "target": "branch",
        "enforcement": "active",
        "conditions": {"ref_name": {"include": [f"refs/heads/{trunk}"], "exclude": []}},
        "bypass_actors": [admins] if spare_admins else [],
        "rules": rules,
    }
    kinds = " and ".join(rule["type"] for rule in rules)
    _change(repo, f"rulesets with {kinds}", "POST", "rulesets", request)
    until(lambda: repo.ann.call("GET", f"rules/branches/{trunk}"), repo.patience)


def one_approval() -> Json:
    off = (
        "dismiss_stale_reviews_on_push",
        "require_code_owner_review",
        "require_last_push_approval",
        "required_review_thread_resolution",
    )
    parameters = dict.fromkeys(off, False) | {"required_approving_review_count": 1}
    return {"type": "pull_request", "parameters": parameters}


def delete_merged_branches(repo: Repository) -> None:
    if not repo.ann.call("GET", "").get("delete_branch_on_merge"):
        _note(repo, DELETES)
        _change(repo, "its settings", "PATCH", "", {"delete_branch_on_merge": True})


def is_free_plan(repo: Repository) -> bool:
    """Whether the repository is a private one on that plan, and so has no rules."""
    reply = repo.ann.send("GET", f"rules/branches/{repo.default_branch}")
    return reply.status_code == 403 and "upgrade" in reply.text.lower()


def rulesets(repo: Repository) -> list[Json]:
    """Empty where the forge or the plan has no such thing."""
    reply = repo.ann.send("GET", "rulesets")
    return list(reply.json()) if reply.is_success else []


def restore(repo: Repository, branches: set[str]) -> None:
    # Each look comes first, since the change that a note announces may have been refused.
    ann = repo.ann
    if PROTECTED in branches and ann.send("GET", _protection(repo)).is_success:
        ann.call("DELETE", _protection(repo))
    if DELETES in branches and ann.call("GET", "").get("delete_branch_on_merge"):
        ann.call("PATCH", "", {"delete_branch_on_merge": False})
    for ruleset in rulesets(repo):
        if ruleset["name"] == NAME:
            ann.call("DELETE", f"rulesets/{ruleset['id']}")
    for label in ann.items("labels?"):
        if label["name"] == NAME:
            ann.call("DELETE", f"labels/{NAME if repo.is_github else label['id']}")


def _protection(repo: Repository) -> str:
    return f"branches/{repo.default_branch}/protection"


def _note(repo: Repository, branch: str) -> None:
    repo.own.git("push", "-q", "origin", f"origin/{repo.default_branch}:refs/heads/{branch}")


def _change(repo: Repository, what: str, method: str, path: str, request: Json) -> None:
    if repo.ann.role != "admin":
        raise Needs("a LIVE_TOKEN of the repository's admin")
    reply = repo.ann.send(method, path, request)
    if not reply.is_success:
        raise Needs(f"a repository and a LIVE_TOKEN that allow {what} ({words(reply)})")
