"""The REST API."""

from stacktool.sandbox.rest import (
    accounts,
    administration,
    checks,
    environments,
    issues,
    pulls,
    repositories,
    stacks,
)
from stacktool.sandbox.rest.routing import ROUTES, dispatch

__all__ = [
    "ROUTES",
    "accounts",
    "administration",
    "checks",
    "dispatch",
    "environments",
    "issues",
    "pulls",
    "repositories",
    "stacks",
]
