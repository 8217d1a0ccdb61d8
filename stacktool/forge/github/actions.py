"""Reads the settings of GitHub Actions: where secrets are kept, and which workflows are off.

Only the names of secrets are read, and never a value.
"""

from itertools import count
from typing import TypeVar

import msgspec

from stacktool.forge.github.api import Api
from stacktool.forge.github.failures import NOT_IN_PLAN
from stacktool.forge.http import segment
from stacktool.forge.protocol import Environment, Secrets
from stacktool.forge.rest import words_of

T = TypeVar("T")


class _Named(msgspec.Struct):
    name: str


class _Pattern(_Named):
    type: str = "branch"


class _Limit(msgspec.Struct):
    protected_branches: bool


class _Environment(_Named):
    deployment_branch_policy: _Limit | None = None


class _Owner(msgspec.Struct):
    type: str


class _Repository(msgspec.Struct):
    owner: _Owner


class GitHubSecrets(Secrets):
    def __init__(self, api: Api) -> None:
        self._api = api

    def has_environments(self) -> bool:
        """Return False if the repository's plan has no environments.

        Such a plan also lacks rulesets, and the route for those says so in words.
        """
        response = self._api.call("GET", "rulesets?per_page=1")
        return not any(words.startswith(NOT_IN_PLAN) for words in words_of(response))

    def of_repository(self) -> frozenset[str] | None:
        """Return the names of the repository's own secrets, or None if the token may not look."""
        return self._names("actions/secrets", "secrets")

    def of_organisation(self) -> frozenset[str] | None:
        """Return the names of the organisation's secrets for this repository, or None if hidden."""
        repository = self._api.expect(self._api.call("GET", ""), _Repository, "read the repository")
        if repository.owner.type != "Organization":
            return frozenset()
        return self._names("actions/organization-secrets", "secrets")

    def environment(self, name: str) -> Environment | None:
        """Read an environment's secrets, variables and branch policy. Return None if hidden."""
        every = self._list("environments", "environments", _Environment)
        if every is None:
            return None
        found = next((one for one in every if one.name.lower() == name.lower()), None)
        if found is None:
            return Environment("all", frozenset(), frozenset(), exists=False)
        path, limit = f"environments/{segment(found.name)}", found.deployment_branch_policy
        secrets = self._names(f"{path}/secrets", "secrets")
        variables = self._names(f"{path}/variables", "variables")
        if limit is None or limit.protected_branches:
            return Environment("protected" if limit else "all", secrets, variables)
        patterns = self._list(f"{path}/deployment-branch-policies", "branch_policies", _Pattern)
        if patterns is None:
            return None
        branches = tuple(one.name for one in patterns if one.type == "branch")
        tags = tuple(one.name for one in patterns if one.type != "branch")
        return Environment("selected", secrets, variables, branches, tags)

    def _names(self, path: str, key: str) -> frozenset[str] | None:
        """Return the names in a REST list, or None if the token may not see the list."""
        listed = self._list(path, key, _Named)
        return None if listed is None else frozenset(one.name for one in listed)

    def _list(self, path: str, key: str, item: type[T]) -> list[T] | None:
        """Read every page of a REST list, or return None if the token may not see it.

        A list tells what is absent from what is hidden. Asked for by name, both can be a 404.
        """
        response = self._api.call("GET", f"{path}?per_page=30")
        if response.status in (403, 404):
            return None
        return self._api.items(response, item, f"list the {key.replace('_', ' ')}", key)


_PAGE = 100


class _Workflow(msgspec.Struct):
    path: str
    state: str


class _Workflows(msgspec.Struct):
    workflows: list[_Workflow]


def disabled_workflows(api: Api) -> frozenset[str] | None:
    """Return the file names of the workflows that are switched off.

    Returns None if the token may not list them, or Actions is off.
    """
    found: list[_Workflow] = []
    for page in count(1):
        response = api.call("GET", f"actions/workflows?per_page={_PAGE}&page={page}")
        if response.status in (403, 404):
            return None
        found += (listed := api.expect(response, _Workflows, "read the workflows").workflows)
        if len(listed) < _PAGE:
            break
    return frozenset(one.path.rpartition("/")[2] for one in found if one.state != "active")
