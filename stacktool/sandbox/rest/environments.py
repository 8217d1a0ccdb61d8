"""Routes for environments, and for the names of the secrets and variables of Actions."""

from collections.abc import Iterable

from stacktool.sandbox.http.exchange import Reply
from stacktool.sandbox.model.clock import timestamp
from stacktool.sandbox.model.records import Environment
from stacktool.sandbox.model.refusals import NotFound, Refusal
from stacktool.sandbox.rest import shapes
from stacktool.sandbox.rest.routing import Json, Request, found, route


@route("GET R/actions/secrets", "write")
def repository_secrets(request: Request) -> Reply:
    return _secrets(request, request.repo.secrets)


@route("GET R/actions/organization-secrets", "write")
def organisation_secrets(request: Request) -> Reply:
    return _secrets(request, request.repo.organisation_secrets)


@route("GET R/environments")
def environments(request: Request) -> Reply:
    every = list(request.repo.environments.values())
    return request.page(every, lambda one: _shape(request, one), "environments")


@route("PUT R/environments/{environment_name}", "admin")
def put_environment(request: Request) -> Json:
    repo, name = request.repo, request.parts["environment_name"]
    if not repo.offers_rules:
        raise NotFound
    limit = request.optional("deployment_branch_policy", dict)
    if limit and limit.get("protected_branches") == limit.get("custom_branch_policies"):
        raise Refusal(422, "Only one of protected_branches and custom_branch_policies can be set.")
    if name.lower() not in repo.environments:
        repo.environments[name.lower()] = request.site.register(Environment(name=name))
    environment = _environment(request)
    environment.protected_only = bool(limit and limit.get("protected_branches"))
    is_custom = limit and not environment.protected_only
    environment.branches = (environment.branches or []) if is_custom else None
    return _shape(request, environment)


@route("GET R/environments/{environment_name}/deployment-branch-policies")
def branch_policies(request: Request) -> Reply:
    environment = _environment(request)
    policies = [{"name": name, "type": "branch"} for name in found(environment.branches)]
    policies += [{"name": name, "type": "tag"} for name in environment.tags]
    return request.page(policies, dict, "branch_policies")


@route("POST R/environments/{environment_name}/deployment-branch-policies", "admin")
def add_branch_policy(request: Request) -> Json:
    environment, name = _environment(request), request.required("name", str)
    branches, kind = found(environment.branches), request.choice("type", ["tag"], "branch")
    (environment.tags if kind == "tag" else branches).append(name)
    return {"name": name, "type": kind}


@route("GET R/environments/{environment_name}/secrets", "write")
def environment_secrets(request: Request) -> Reply:
    return _secrets(request, _environment(request).secrets)


@route("GET R/environments/{environment_name}/variables", "write")
def environment_variables(request: Request) -> Reply:
    variables = sorted(_environment(request).variables.items())
    shown = [_dated(request, name) | {"value": value} for name, value in variables]
    return request.page(shown, dict, "variables")


def _environment(request: Request) -> Environment:
    return found(request.repo.environments.get(request.parts["environment_name"].lower()))


def _secrets(request: Request, names: Iterable[str]) -> Reply:
    return request.page(sorted(names), lambda name: _dated(request, name), "secrets")


def _dated(request: Request, name: str) -> Json:
    moment = timestamp(request.repo.created_at)
    return {"name": name, "created_at": moment, "updated_at": moment}


def _shape(request: Request, environment: Environment) -> Json:
    limit = {
        "protected_branches": environment.protected_only,
        "custom_branch_policies": environment.branches is not None,
    }
    return {
        **shapes.identified(environment),
        "name": environment.name,
        "url": f"{request.repo.api_url}/environments/{environment.name}",
        "html_url": f"{request.repo.url}/deployments/{environment.name}",
        "deployment_branch_policy": limit if any(limit.values()) else None,
    }
