"""Branch rules. Classic protection and rulesets mean the same; they differ in how they are read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from stacktool.sandbox.model.records import Record

MERGE_METHODS = ("merge", "squash", "rebase")


@dataclass(kw_only=True, eq=False)
class Rules(Record):
    prefix = "RRS"
    pattern: str
    classic: bool
    name: str = ""
    pull_request: bool = False
    """Implied by every option about reviews."""
    approvals: int = 0
    code_owners: bool = False
    dismiss_stale: bool = False
    last_push_approval: bool = False
    resolve_threads: bool = False
    checks: Sequence[str] | Mapping[str, int | None] = ()
    """Names, or names with the id of the App that must report each."""
    strict: bool = False
    deployments: Sequence[str] = ()
    """Environments that a commit must be deployed to first. Nothing here is ever deployed."""
    signatures: bool = False
    linear_history: bool = False
    message_pattern: str | None = None
    merge_methods: Sequence[str] = MERGE_METHODS
    merge_queue: str | None = None
    """The method of the required queue."""
    allow_force_pushes: bool = False
    allow_deletions: bool = False
    pushers: Sequence[str] | None = None
    """If given, nobody else may push or merge."""
    admin_bypass: bool = False
    bypass: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.merge_queue not in (None, *MERGE_METHODS):
            raise ValueError(f"merge_queue names a method: one of {', '.join(MERGE_METHODS)}.")
        limits_methods = set(self.merge_methods) != set(MERGE_METHODS)
        if self.classic and (self.message_pattern or limits_methods):
            raise ValueError("Only a ruleset can limit commit messages or merge methods.")
        reviews = (self.approvals, self.code_owners, self.dismiss_stale, self.last_push_approval)
        if any(reviews) or self.resolve_threads or self.merge_queue or limits_methods:
            self.pull_request = True

    @property
    def required_checks(self) -> Mapping[str, int | None]:
        return self.checks if isinstance(self.checks, Mapping) else dict.fromkeys(self.checks)

    def listing(self) -> list[tuple[str, dict[str, Any] | None]]:
        """The ruleset's rules and their parameters, in the REST API's words."""
        reviews = {
            "allowed_merge_methods": list(self.merge_methods),
            "dismiss_stale_reviews_on_push": self.dismiss_stale,
            "require_code_owner_review": self.code_owners,
            "require_last_push_approval": self.last_push_approval,
            "required_approving_review_count": self.approvals,
            "required_review_thread_resolution": self.resolve_threads,
        }
        checks = {
            "strict_required_status_checks_policy": self.strict,
            "do_not_enforce_on_create": False,
            "required_status_checks": [
                {"context": name, **({"integration_id": app} if app else {})}
                for name, app in self.required_checks.items()
            ],
        }
        queue = {
            "check_response_timeout_minutes": 60,
            "grouping_strategy": "ALLGREEN",
            "max_entries_to_build": 100,
            "max_entries_to_merge": 100,
            "merge_method": str(self.merge_queue).upper(),
            "min_entries_to_merge": 1,
            "min_entries_to_merge_wait_minutes": 0,
        }
        deployments = {"required_deployment_environments": list(self.deployments)}
        message = {"name": "", "negate": False, "operator": "regex"}
        candidates: list[tuple[object, str, dict[str, Any] | None]] = [
            (not self.allow_deletions, "deletion", None),
            (not self.allow_force_pushes, "non_fast_forward", None),
            (self.pushers is not None, "update", {"update_allows_fetch_and_merge": False}),
            (self.pull_request, "pull_request", reviews),
            (self.checks, "required_status_checks", checks),
            (self.deployments, "required_deployments", deployments),
            (self.signatures, "required_signatures", None),
            (self.linear_history, "required_linear_history", None),
            (self.merge_queue, "merge_queue", queue),
        ]
        if self.message_pattern:
            candidates += [
                (True, "commit_message_pattern", {**message, "pattern": self.message_pattern})
            ]
        return [(kind, parameters) for wanted, kind, parameters in candidates if wanted]


@cache
def glob(pattern: str) -> re.Pattern[str]:
    """GitHub's patterns for branches and paths: `*` stops at a slash, and `**` does not."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
    return re.compile("".join(wildcards.get(part) or re.escape(part) for part in parts))
