"""Routes for a repository itself: permissions, branches, rules, refs, commits and files."""

import base64
from urllib.parse import quote

from stacktool.sandbox.git import trees
from stacktool.sandbox.git.objects import TREE_MODE
from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model import owners, refs
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.records import RefUpdate
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.model.rules import Rules
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.rest import shapes
from stacktool.sandbox.rest.routing import Json, Request, found, route

_OLD_ROLE_NAMES = {"maintain": "write", "triage": "read"}
_PERMISSION_NAMES = {"read": "pull", "write": "push"}


@route("GET R")
def repository(request: Request) -> Json:
    repo = request.repo
    shape = shapes.repository(repo)
    if request.viewer:
        shape["permissions"] = {
            _PERMISSION_NAMES.get(role, role): repo.allows(request.me, role)
            for role in ("read", "triage", "write", "maintain", "admin")
        }
    if repo.parent:
        shape["parent"] = shape["source"] = shapes.repository(repo.parent)
    return shape


@route("GET R/collaborators/{username}/permission", role="write")
def permission(request: Request) -> Json:
    login = found(request.site.users.get(request.parts["username"].lower())).login
    role = request.repo.role(login)
    user = {**shapes.user(request.site, login), "role_name": role}
    return {"permission": _OLD_ROLE_NAMES.get(role, role), "role_name": role, "user": user}


@route("GET R/branches")
def branches(request: Request) -> Reply:
    repo = request.repo

    def shape(branch: tuple[str, str]) -> Json:
        name, sha = branch
        protected = bool(repo.rules_for(name))
        return {"name": name, "commit": shapes.pointer(repo, sha), "protected": protected}

    return request.page(list(repo.branches().items()), shape)


@route("GET R/branches/{branch}/protection")
def protection(request: Request) -> Json:
    request.repo.require_rules()
    if not request.repo.allows(request.me, "admin"):
        raise NotFound
    rules = _classic(request)
    if rules is None:
        raise Refusal(404, "Branch not protected")
    url = request.site.url + request.incoming.path
    shape: Json = {
        "url": url,
        "enforce_admins": {"url": url, "enabled": not rules.admin_bypass},
        "required_signatures": {"url": url, "enabled": rules.signatures},
        "required_linear_history": {"enabled": rules.linear_history},
        "required_conversation_resolution": {"enabled": rules.resolve_threads},
        "allow_force_pushes": {"enabled": rules.allow_force_pushes},
        "allow_deletions": {"enabled": rules.allow_deletions},
    }
    if rules.checks:
        links = {"url": f"{url}/required_status_checks"}
        links["contexts_url"] = f"{links['url']}/contexts"
        shape["required_status_checks"] = {
            "strict": rules.strict,
            **links,
            **_required_checks(rules),
        }
    if rules.pull_request:
        shape["required_pull_request_reviews"] = {
            "url": f"{url}/required_pull_request_reviews",
            "dismiss_stale_reviews": rules.dismiss_stale,
            "require_code_owner_reviews": rules.code_owners,
            "require_last_push_approval": rules.last_push_approval,
            "required_approving_review_count": rules.approvals,
        }
    return shape


@route("GET R/branches/{branch}")
def branch(request: Request) -> Json | Reply:
    repo, name = request.repo, request.parts["branch"]
    if repo.tip(name) is None and name in repo.renamed:
        moved = f"{repo.api_url}/branches/{quote(repo.renamed[name])}"
        return Reply(301, {"message": "Moved Permanently", "url": moved}, {"location": moved})
    rules = _classic(request)
    url = f"{repo.api_url}/branches/{name}"
    level = ("non_admins" if rules.admin_bypass else "everyone") if rules else "off"
    checks = {"enforcement_level": level, **_required_checks(rules)}
    return {
        "name": name,
        "commit": shapes.commit(repo, found(repo.tip(name))),
        "_links": {"self": url, "html": f"{repo.url}/tree/{name}"},
        "protected": bool(repo.rules_for(name)),
        "protection": {"enabled": rules is not None, "required_status_checks": checks},
        "protection_url": f"{url}/protection",
    }


@route("GET R/rules/branches/{branch}")
def branch_rules(request: Request) -> Reply:
    request.repo.require_rules()
    source = {"ruleset_source_type": "Repository", "ruleset_source": request.repo.full_name}
    listed = [
        {**rule, **source, "ruleset_id": rules.id}
        for rules in request.repo.rules_for(request.parts["branch"])
        if not rules.classic
        for rule in _rules(rules)
    ]
    return request.page(listed, dict)


@route("GET R/rulesets")
def rulesets(request: Request) -> Reply:
    request.repo.require_rules()
    listed = [rules for rules in request.repo.rules if not rules.classic]
    return request.page(listed, lambda rules: _ruleset(request.repo, rules))


@route("GET R/rulesets/{ruleset_id}")
def ruleset(request: Request) -> Json:
    request.repo.require_rules()
    repo, rules = request.repo, request.record(Rules, "ruleset_id")
    if rules.classic or rules not in repo.rules:
        raise NotFound
    return {
        **_ruleset(repo, rules),
        "conditions": {"ref_name": {"include": [f"refs/heads/{rules.pattern}"], "exclude": []}},
        "rules": _rules(rules),
        "current_user_can_bypass": "always" if repo.may_bypass(rules, request.me) else "never",
    }


@route("GET R/git/ref/{ref}")
def ref(request: Request) -> Json:
    return _ref(request.repo, f"refs/{request.parts['ref']}")


@route("GET R/git/matching-refs/{ref}")
def matching_refs(request: Request) -> list[Json]:
    repo, prefix = request.repo, f"refs/{request.parts['ref']}"
    return [_ref(repo, name) for name in sorted(repo.bare.refs) if name.startswith(prefix)]


@route("POST R/git/refs", "write", 201)
def create_ref(request: Request) -> Json:
    name = request.required("ref", str)
    if name in request.repo.bare.refs:
        raise Refusal(422, "Reference already exists")
    _move(request, name, request.required("sha", str))
    return _ref(request.repo, name)


@route("PATCH R/git/refs/{ref}", "write")
def update_ref(request: Request) -> Json:
    name = f"refs/{request.parts['ref']}"
    if name not in request.repo.bare.refs:
        raise Refusal(422, "Reference does not exist")
    _move(request, name, request.required("sha", str))
    return _ref(request.repo, name)


@route("DELETE R/git/refs/{ref}", "write", 204)
def delete_ref(request: Request) -> None:
    _move(request, f"refs/{request.parts['ref']}", None)


@route("GET R/git/blobs/{file_sha}")
def blob(request: Request) -> Json:
    repo, sha = request.repo, request.parts["file_sha"]
    if repo.objects.kind(sha) != "blob":
        raise NotFound
    content = repo.objects.read(sha)[1]
    return {
        "sha": sha,
        "node_id": f"G_{repo.id}_{sha}",
        "url": f"{repo.api_url}/git/blobs/{sha}",
        "size": len(content),
        "content": base64.encodebytes(content).decode(),
        "encoding": "base64",
    }


@route("GET R/activity")
def activity(request: Request) -> Reply:
    repo, wanted = request.repo, request.query("ref")

    def kind(update: RefUpdate) -> str:
        if update.old and update.new:
            return "force_push" if update.forced else "push"
        return "branch_creation" if update.new else "branch_deletion"

    def shape(entry: tuple[int, RefUpdate]) -> Json:
        number, update = entry
        return {
            "id": number,
            "node_id": f"PSH_{number}",
            "ref": update.ref,
            "before": update.old or repo.objects.zero,
            "after": update.new or repo.objects.zero,
            "timestamp": timestamp(update.time),
            "activity_type": kind(update),
            "actor": shapes.user(repo.site, update.who),
        }

    log = [(n, u) for n, u in enumerate(repo.ref_log, 1) if wanted in ("", u.ref, u.branch)]
    log = [(n, u) for n, u in log if request.query("activity_type") in ("", kind(u))]
    return request.page(log if request.query("direction") == "asc" else log[::-1], shape)


@route("GET R/codeowners/errors")
def code_owner_errors(request: Request) -> Json:
    commit = found(request.repo.resolve_commit(request.query("ref", "HEAD")))
    return {"errors": owners.unknown_owners(request.repo, commit)}


@route("GET R/commits")
def commits(request: Request) -> Reply:
    repo = request.repo
    log = repo.history.log(found(repo.resolve_commit(request.query("sha", "HEAD"))))
    return request.page(log, lambda sha: shapes.commit(repo, sha))


@route("GET R/compare/{basehead}")
def compare(request: Request) -> Json:
    repo, (left, _, right) = request.repo, request.parts["basehead"].partition("...")
    base, head = found(repo.resolve_commit(left)), found(repo.resolve_commit(right))
    shared = found(repo.history.merge_base(base, head))
    status, ahead, behind = repo.history.compare(base, head)
    url = f"{repo.api_url}/compare/{base}...{head}"
    return {
        **shapes.links(url, "diff html patch permalink"),
        "url": url,
        "base_commit": shapes.commit(repo, base),
        "merge_base_commit": shapes.commit(repo, shared),
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": behind,
        "total_commits": len(ahead),
        "commits": [shapes.commit(repo, commit.sha) for commit in ahead[-250:]],
        "files": [shapes.changed_file(repo, f) for f in repo.history.changed_files(shared, head)],
    }


@route("GET R/contents/{path}")
def contents(request: Request) -> Reply:
    repo, path = request.repo, request.parts["path"]
    tree = repo.history.tree(found(repo.resolve_commit(request.query("ref", "HEAD"))))
    entry = found(trees.find(repo.objects, tree, path))
    if entry.mode == TREE_MODE:
        inside = repo.objects.tree(entry.sha).items()
        return Reply(200, [_content(repo, f"{path}/{name}", e.sha) for name, e in inside])
    content = repo.objects.read(entry.sha)[1]
    if ".raw" in request.incoming.headers.get("accept", ""):
        return Reply(200, content)
    # Above a megabyte, only the raw form has the content.
    text = base64.encodebytes(content).decode() if len(content) <= 1 << 20 else ""
    encoded = {"content": text, "encoding": "none" if content and not text else "base64"}
    return Reply(200, _content(repo, path, entry.sha) | encoded)


def _content(repo: RepositoryState, path: str, sha: str) -> Json:
    kind, content = repo.objects.read(sha)
    url = f"{repo.api_url}/contents/{path}"
    return {
        **dict.fromkeys(["git_url", "html_url", "download_url"]),
        "type": "dir" if kind == "tree" else "file",
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": sha,
        "size": 0 if kind == "tree" else len(content),
        "url": url,
        "_links": {"self": url, "git": None, "html": None},
    }


def _classic(request: Request) -> Rules | None:
    name = request.parts["branch"]
    if request.repo.tip(name) is None:
        raise Refusal(404, "Branch not found")
    return request.repo.classic_rules(name)


def _required_checks(rules: Rules | None) -> Json:
    checks = rules.required_checks if rules else {}
    pinned = [{"context": name, "app_id": app} for name, app in checks.items()]
    return {"contexts": list(checks), "checks": pinned}


def _rules(rules: Rules) -> list[Json]:
    return [{"type": kind} | ({"parameters": p} if p else {}) for kind, p in rules.listing()]


def _ruleset(repo: RepositoryState, rules: Rules) -> Json:
    source = {"source": repo.full_name, "source_type": "Repository", "target": "branch"}
    return {
        **shapes.identified(rules),
        **source,
        "name": rules.name or rules.pattern,
        "enforcement": "active",
    }


def _ref(repo: RepositoryState, name: str) -> Json:
    sha = found(repo.bare.refs.get(name))
    return {
        "ref": name,
        "node_id": f"REF_{repo.id}_{name}",
        "url": f"{repo.api_url}/git/{name}",
        "object": {"type": repo.objects.kind(sha), **shapes.pointer(repo, sha)},
    }


def _move(request: Request, name: str, sha: str | None) -> None:
    force = bool(request.optional("force", bool))
    refs.check_api_update(request.repo, request.me, name, sha, request.access, force=force)
    refs.move(request.repo, request.me, {name: sha})
