"""Routes that change a repository's settings and rules."""

from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.rules import Rules
from stacktool.sandbox.rest import repositories
from stacktool.sandbox.rest.routing import Request, found, route

_ADMIN_ROLE = {"actor_id": 5, "actor_type": "RepositoryRole", "bypass_mode": "always"}


@route("PATCH R", "admin")
def update_repository(request: Request) -> object:
    if (deletes := request.optional("delete_branch_on_merge", bool)) is not None:
        request.repo.settings.delete_on_merge = deletes
    return repositories.repository(request)


@route("PUT R/branches/{branch}/protection", "admin")
def protect(request: Request) -> object:
    repo, branch = request.repo, request.parts["branch"]
    repo.require_rules()
    found(repo.tip(branch))
    reviews = request.optional("required_pull_request_reviews", dict)
    checks = request.optional("required_status_checks", dict) or {}
    asked = reviews or {}
    rules = Rules(
        pattern=branch,
        classic=True,
        pull_request=reviews is not None,
        approvals=asked.get("required_approving_review_count", 0),
        dismiss_stale=asked.get("dismiss_stale_reviews", False),
        bypass=asked.get("bypass_pull_request_allowances", {}).get("users", ()),
        checks=checks.get("contexts", ()),
        strict=checks.get("strict", False),
        admin_bypass=not request.optional("enforce_admins", bool),
    )
    repo.rules = [old for old in repo.rules if not (old.classic and old.pattern == branch)]
    repo.rules.append(request.site.register(rules))
    return repositories.protection(request)


@route("DELETE R/branches/{branch}/protection", "admin", 204)
def unprotect(request: Request) -> None:
    rules = request.repo.classic_rules(request.parts["branch"])
    if rules is None:
        raise Refusal(404, "Branch not protected")
    request.repo.rules.remove(rules)


@route("POST R/rulesets", "admin", 201)
def create_ruleset(request: Request) -> object:
    request.repo.require_rules()
    asked = {rule["type"]: rule.get("parameters", {}) for rule in request.required("rules", list)}
    patterns = request.required("conditions", dict)["ref_name"]["include"]
    actors = request.optional("bypass_actors", list) or []
    known = {
        "pull_request",
        "merge_queue",
        "required_status_checks",
        "deletion",
        "non_fast_forward",
    }
    if asked.keys() - known or len(patterns) != 1 or actors not in ([], [_ADMIN_ROLE]):
        raise Refusal(422, "The sandbox does not model such a ruleset.")
    reviews, checks = asked.get("pull_request", {}), asked.get("required_status_checks", {})
    rules = Rules(
        name=request.required("name", str),
        pattern=patterns[0].removeprefix("refs/heads/"),
        classic=False,
        pull_request="pull_request" in asked,
        approvals=reviews.get("required_approving_review_count", 0),
        dismiss_stale=reviews.get("dismiss_stale_reviews_on_push", False),
        checks=[check["context"] for check in checks.get("required_status_checks", ())],
        strict=checks.get("strict_required_status_checks_policy", False),
        merge_queue=asked.get("merge_queue", {}).get("merge_method", "").lower() or None,
        allow_deletions="deletion" not in asked,
        allow_force_pushes="non_fast_forward" not in asked,
        admin_bypass=bool(actors),
    )
    request.repo.rules.append(request.site.register(rules))
    request.parts["ruleset_id"] = str(rules.id)
    return repositories.ruleset(request)


@route("DELETE R/rulesets/{ruleset_id}", "admin", 204)
def delete_ruleset(request: Request) -> None:
    rules = request.record(Rules, "ruleset_id")
    if rules.classic or rules not in request.repo.rules:
        raise NotFound
    request.repo.rules.remove(rules)


@route("DELETE R/labels/{name}", "write", 204)
def delete_label(request: Request) -> None:
    repo = request.repo
    label = found(repo.labels.pop(request.parts["name"].lower(), None))
    for issue in (*repo.pulls.values(), *repo.issues.values()):
        issue.labels = [name for name in issue.labels if name != label.name]
