"""Reads reviews, commit statuses and branch protection on Gitea. No function retries."""

import re
from collections.abc import Sequence
from datetime import datetime

import msgspec

from stacktool.errors import Denied
from stacktool.forge.common import Account
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.pulls import timeline
from stacktool.forge.gitea.responses import Named, Pull, Status, TimelineItem
from stacktool.forge.http import segment, steps
from stacktool.forge.protocol import PastReview, ReviewState
from stacktool.stack.pulls import (
    Bypass,
    Check,
    LandedChecks,
    PullRequest,
    RequiredCheck,
    Review,
    Target,
    TrunkRules,
)
from stacktool.stack.skip_markers import skip_marker
from stacktool.stack.slots import Slot
from stacktool.values import replace

_SAMPLES = 3
"""How many merged pull requests show which checks are usual. Each costs a request or more."""
STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes-requested",
    "COMMENT": "commented",
}


class SubmittedReview(msgspec.Struct):
    id: int
    state: str
    user: Account | None = None
    team: Named | None = None
    """Set if this is a request for a team's review."""
    commit_id: str = ""
    official: bool = False
    """Gitea's own word on whether it counts: a writer's, or one from the rule's allow list."""
    dismissed: bool = False
    body: str = ""
    html_url: str = ""
    comments_count: int = 0
    submitted_at: datetime | None = None


class _Branch(msgspec.Struct):
    protected: bool
    user_can_push: bool
    user_can_merge: bool
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None
    effective_branch_protection_name: str = ""
    """Empty except to an administrator."""


class _Parent(msgspec.Struct):
    sha: str


class _Message(msgspec.Struct):
    message: str


class _Commit(msgspec.Struct):
    commit: _Message
    parents: list[_Parent]


class _Protection(msgspec.Struct):
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False
    block_on_outdated_branch: bool = False
    enable_approvals_whitelist: bool = False
    approvals_whitelist_username: list[str] | None = None
    approvals_whitelist_teams: list[str] | None = None

    @property
    def voids_approvals(self) -> bool:
        """Whether a push makes earlier approvals stop counting."""
        return self.dismiss_stale_approvals or self.ignore_stale_approvals


def all_reviews(api: Api, number: int) -> list[SubmittedReview]:
    """Read a pull request's reviews, oldest first, with requests for one and pending ones."""
    found = api.items(f"pulls/{number}/reviews", SubmittedReview, f"read the reviews of #{number}")
    return sorted(found, key=lambda one: one.id)


def still_requested(
    pull: PullRequest, reviews: Sequence[SubmittedReview], owner: str
) -> tuple[str, ...]:
    """Return the requested reviewers who have not answered, and the requested teams of `owner`.

    Gitea goes on listing those who have, and its list of pull requests leaves out the teams.
    """
    last = {one.user.login: one.state for one in reviews if one.user and one.state != "PENDING"}
    names = (name for name in pull.requested_reviewers if last.get(name) not in STATES)
    teams = (f"{owner}/{one.team.name}" for one in reviews if one.team)
    return tuple(dict.fromkeys([*names, *teams]))


def with_verdicts(
    api: Api,
    pull: PullRequest,
    reviews: Sequence[SubmittedReview],
    trunk: str,
    approvers: frozenset[str] | None,
) -> PullRequest:
    """Return the pull request with its checks, and each person's standing approval or objection.

    `approvers` is trunk's allow list. Gitea itself applies only that of the base at the time.
    """
    standing = {login: one for login, one in _opinions(reviews).items() if not one.dismissed}
    is_approved = any(one.state == "APPROVED" for one in standing.values())
    events = timeline(api, pull.number) if is_approved else []
    official = {
        one.user.login for one in reviews if one.user and one.official and one.state != "PENDING"
    }

    def counts(login: str, review: SubmittedReview) -> bool:
        """Return whether a person's review counts towards trunk's rules.

        Asking again makes a review unofficial, and that must not silence an objection.
        """
        if review.state != "APPROVED":
            return login in official
        return review.official and (approvers is None or login in approvers)

    return replace(
        pull,
        checks=tuple(checks(api, pull.head_sha)) if pull.head_sha else (),
        reviews=tuple(
            Review(
                login,
                "approved" if one.state == "APPROVED" else "changes-requested",
                one.commit_id or None,
                by_writer=counts(login, one),
                target=_target(one, events, pull.base, trunk),
            )
            for login, one in standing.items()
        ),
    )


def _opinions(reviews: Sequence[SubmittedReview]) -> dict[str, SubmittedReview]:
    """Return each person's latest approval or request for changes, by login."""
    given = (one for one in reviews if one.state in ("APPROVED", "REQUEST_CHANGES"))
    return {one.user.login: one for one in given if one.user}


def _target(
    review: SubmittedReview, events: Sequence[TimelineItem], base: str, trunk: str
) -> Target | None:
    """Return the branch that the pull request targeted when the review was given.

    None if `events` lack that review. Gitea does not record that a base was rewritten, so any but
    trunk may have been.
    """
    given = next((e for e in events if (e.type, e.review_id) == ("review", review.id)), None)
    if not given:
        return None
    left = [e.old_ref for e in events if e.type == "change_target_branch" and e.id > given.id]
    moment = given.created_at.timestamp()
    return Target(left[0] if left else base, moment, is_past=bool(left) or base != trunk)


def history(reviews: Sequence[SubmittedReview]) -> list[PastReview]:
    """Convert Gitea's submitted reviews to `PastReview`s.

    Gitea also calls a review dismissed once its author has given a later opinion, which is undone
    here.
    """
    dismissed = {one.id for one in _opinions(reviews).values() if one.dismissed}
    return [
        PastReview(
            one.user.login,
            "dismissed" if one.id in dismissed else STATES[one.state],
            one.commit_id or None,
        )
        for one in reviews
        if one.user and one.state in STATES
    ]


def checks(api: Api, sha: str) -> list[Check]:
    """Read all the statuses of a commit, oldest first."""
    # The default order is by the second, so a status could slip between two pages.
    path, action = f"commits/{segment(sha)}/statuses", "read the commit statuses"
    found = api.items(path, Status, action, sort="highestindex")
    return sorted((one.value(api.remote.origin) for one in found), key=lambda one: one.order)


def lately_landed(api: Api) -> tuple[LandedChecks, ...]:
    """Read the checks of the last few pull requests that were merged."""
    path = f"pulls?state=closed&sort=recentupdate&limit={4 * _SAMPLES}&page=1"
    closed = api.find(path, list[Pull | None], "read the pull requests") or []
    merged = [pull for pull in closed if pull and pull.merged and pull.head.sha][:_SAMPLES]
    return tuple(LandedChecks(pull.base.label, tuple(_last_checks(api, pull))) for pull in merged)


def _last_checks(api: Api, pull: Pull) -> list[Check]:
    """Read the checks of a merged pull request's head, or of its parent if the head skipped CI."""
    if (found := checks(api, pull.head.sha)) or not Slot.of(pull.head.label):
        return found
    path = f"git/commits/{segment(pull.head.sha)}?stat=false&files=false&verification=false"
    head = api.find(path, _Commit, "read a commit")
    was_spared = head and head.parents and skip_marker(head.commit.message)
    return checks(api, head.parents[0].sha) if head and was_spared else []


def trunk_rules(
    api: Api, people: People, trunk: str
) -> tuple[TrunkRules, Bypass, frozenset[str] | None]:
    """Read trunk's rules, whether the viewer may bypass them, and who may approve.

    The last is None unless there is an allow list that the viewer can see.
    """
    action = f"read the rules of {trunk}"
    branch = api.find(f"branches/{steps(trunk)}", _Branch, action)
    if not branch or not branch.protected:
        return TrunkRules(), Bypass(), None
    rule = None
    if name := branch.effective_branch_protection_name:
        rule = api.find(f"branch_protections/{segment(name)}", _Protection, action)
    # With no pattern named, Gitea wants some status, whichever that is.
    patterns = (branch.status_check_contexts or ["*"]) if branch.enable_status_check else []
    rules = TrunkRules(
        pull_request=not branch.user_can_push or branch.required_approvals > 0,
        restricted=not (branch.user_can_push or branch.user_can_merge),
        approvals=branch.required_approvals,
        dismiss_stale=rule.voids_approvals if rule else None,
        checks=tuple(map(_required, patterns)),
        strict=rule.block_on_outdated_branch if rule else None,
        undeletable=True,
    )
    bypass = Bypass(may_merge=branch.user_can_merge, may_push=branch.user_can_push)
    if not (rule and rule.enable_approvals_whitelist):
        return rules, bypass, None
    owner = api.owner
    try:
        teams = [people.team_members(f"{owner}/{n}") for n in rule.approvals_whitelist_teams or ()]
    except Denied:
        # Without the whole allow list, Gitea's `official` flag on each review decides.
        return rules, bypass, None
    approvers = frozenset(rule.approvals_whitelist_username or ())
    return rules, bypass, approvers.union(*filter(None, teams))


def _required(pattern: str) -> RequiredCheck:
    """Convert Gitea's glob for a required check, with `*` for its classes and choices.

    stacktool's globs lack those, so the result asks for a little less.
    """
    return RequiredCheck(re.sub(r"\[[^\]]+\]|\{[^}]*\}", "*", pattern), is_glob=True)
