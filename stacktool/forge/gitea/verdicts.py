"""Reviews, commit statuses and branch protection. Each function is one try."""

import re
from collections.abc import Sequence

import msgspec

from stacktool.forge.gitea.api import Api, steps
from stacktool.forge.gitea.replies import Account, Status
from stacktool.forge.http import segment
from stacktool.forge.protocol import PastReview, ReviewState
from stacktool.stack.pulls import Check, RequiredCheck, Review, TrunkRules

_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes-requested",
    "COMMENT": "commented",
}


class Submitted(msgspec.Struct):
    id: int
    state: str
    user: Account | None = None
    commit_id: str = ""
    official: bool = False
    """Gitea's own word on whether it counts: a writer's, or one from the rule's allow list."""
    dismissed: bool = False


class _Branch(msgspec.Struct):
    protected: bool
    user_can_push: bool
    user_can_merge: bool
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None
    effective_branch_protection_name: str = ""
    """Empty except to an administrator."""


class _Protection(msgspec.Struct):
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False
    block_on_outdated_branch: bool = False

    @property
    def voids_approvals(self) -> bool:
        return self.dismiss_stale_approvals or self.ignore_stale_approvals


def submitted(api: Api, number: int) -> list[Submitted]:
    """Oldest first, without requests for a review and reviews that are still being written."""
    found = api.items(f"pulls/{number}/reviews", Submitted, f"read the reviews of #{number}")
    return sorted((one for one in found if one.state in _STATES), key=lambda one: one.id)


def opinions(reviews: Sequence[Submitted]) -> tuple[Review, ...]:
    latest = {one.user.login: one for one in reviews if one.user and one.state != "COMMENT"}
    return tuple(
        Review(
            login,
            "approved" if one.state == "APPROVED" else "changes-requested",
            one.commit_id or None,
            by_writer=one.official,
        )
        for login, one in latest.items()
        if not one.dismissed
    )


def history(reviews: Sequence[Submitted]) -> list[PastReview]:
    """Gitea also calls a review dismissed once its author has given a later opinion."""
    latest = {one.user.login: one for one in reviews if one.user and one.state != "COMMENT"}
    return [
        PastReview(
            one.user.login,
            "dismissed"
            if one.dismissed and latest.get(one.user.login) is one
            else _STATES[one.state],
            one.commit_id or None,
        )
        for one in reviews
        if one.user
    ]


def checks(api: Api, sha: str) -> list[Check]:
    # The default order is by the second, so a status could slip between two pages.
    path, action = f"commits/{segment(sha)}/statuses", "read the commit statuses"
    found = api.items(path, Status, action, sort="highestindex")
    return sorted((one.value(api.remote.origin) for one in found), key=lambda one: one.order)


def trunk_rules(api: Api, trunk: str) -> TrunkRules:
    action = f"read the rules of {trunk}"
    branch = api.find(f"branches/{steps(trunk)}", _Branch, action)
    if not branch or not branch.protected:
        return TrunkRules()
    rule = None
    if name := branch.effective_branch_protection_name:
        rule = api.find(f"branch_protections/{segment(name)}", _Protection, action)
    # With no pattern named, Gitea wants some status, whichever that is.
    patterns = (branch.status_check_contexts or ["*"]) if branch.enable_status_check else []
    return TrunkRules(
        pull_request=not branch.user_can_push or branch.required_approvals > 0,
        restricted=not (branch.user_can_push or branch.user_can_merge),
        approvals=branch.required_approvals,
        dismiss_stale=rule.voids_approvals if rule else None,
        checks=tuple(map(_required, patterns)),
        strict=rule.block_on_outdated_branch if rule else None,
    )


def _required(pattern: str) -> RequiredCheck:
    """stacktool's globs have no classes or choices, so those ask for a little less here."""
    return RequiredCheck(re.sub(r"\[[^\]]+\]|\{[^}]*\}", "*", pattern), is_glob=True)
