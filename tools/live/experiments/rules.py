"""What each kind of viewer is told about trunk's rules, and about itself."""

from typing import Any

from tools.live import ownership, settings
from tools.live.account import Account
from tools.live.repository import Repository, until
from tools.live.verdicts import Needs

_ONE_APPROVAL = {"required_approving_review_count": 1}
_RULES = "defaultBranchRef { rules(first: 20) { nodes { type } } }"


def free_plan(repo: Repository) -> None:
    """GraphQL lists a branch's rules in a private repository on the Free plan, unlike REST."""
    if not settings.is_free_plan(repo):
        raise Needs("a private repository on the Free plan")
    repo.ann.read(_RULES)
    repo.clone().run("doctor")


def viewer_can_push(repo: Repository) -> str:
    """Where only a pull request is required, `viewerCanPush` is true for whoever can write."""
    writer = _writer(repo)
    settings.protect(repo, required_pull_request_reviews=_ONE_APPROVAL)
    summary = _summary(repo, writer)
    assert summary["viewerCanPush"], f"{writer.login} reads {summary}"
    # An admin may get no summary at all, which the client takes as no restriction.
    summary = _summary(repo, repo.ann, wait=False)
    assert not summary or summary["viewerCanPush"], f"the admin reads {summary}"
    return f"for {'an App' if writer.is_app else 'a writer'} and an admin"


def no_review_count(repo: Repository) -> None:
    """Where no pull request is required, `requiredApprovingReviewCount` is null and not 0."""
    writer = _writer(repo)
    settings.protect(repo, required_status_checks={"strict": False, "contexts": ["test"]})
    count = _summary(repo, writer)["requiredApprovingReviewCount"]
    assert count is None, f"it is {count}"


def classic_bypass(repo: Repository) -> str:
    """Someone whom classic protection spares still reads `reviewDecision: REVIEW_REQUIRED`."""
    cases: list[tuple[str, Account, dict[str, Any]]] = [("an admin", repo.ann, {})]
    if repo.second and repo.second.role == "write" and not repo.second.is_app:
        listed = {"bypass_pull_request_allowances": {"users": [repo.second.login]}}
        # Only an organisation's repository has such a list.
        if repo.facts["owner"]["type"] == "Organization":
            cases.append(("a writer on the bypass list", repo.second, listed))
    notes = []
    for who, account, extra in cases:
        reviews = _ONE_APPROVAL | extra
        settings.protect(repo, spare_admins=True, required_pull_request_reviews=reviews)
        _expect_review_required(repo, account, who)
        summary = _summary(repo, account, wait=False) or {}
        notes.append(f"{who} reads a count of {summary.get('requiredApprovingReviewCount')}")
        ownership.clean(repo)
    return "; ".join(notes)


def ruleset_bypass(repo: Repository) -> None:
    """Someone on a ruleset's bypass list still reads its rules, and that a review is required."""
    settings.add_ruleset(repo, settings.one_approval(), spare_admins=True)
    listed = repo.ann.read(_RULES)["defaultBranchRef"]["rules"]["nodes"]
    assert {"type": "PULL_REQUEST"} in listed, f"`Ref.rules` is {listed}"
    _expect_review_required(repo, repo.ann, "an admin")


def app_identity(repo: Repository) -> None:
    """An App's `viewer.login` ends in `[bot]`, and its `viewerPermission` is null."""
    app = repo.second
    if not (app and app.is_app):
        raise Needs("LIVE_SECOND_TOKEN, of an App's installation")
    login = app.graphql("{ viewer { login } }")["viewer"]["login"]
    permission = app.read("viewerPermission")["viewerPermission"]
    assert login.endswith("[bot]") and permission is None, f"they are {login} and {permission}"


def _writer(repo: Repository) -> Account:
    return repo.second if repo.second and repo.second.is_app else repo.account("bob")


def _summary(repo: Repository, account: Account, *, wait: bool = True) -> Any:
    fields = "defaultBranchRef { refUpdateRule { viewerCanPush requiredApprovingReviewCount } }"
    patience = repo.patience if wait else 0
    summary = until(lambda: account.read(fields)["defaultBranchRef"]["refUpdateRule"], patience)
    assert summary or not wait, f"{account.login} reads no `refUpdateRule`"
    return summary


def _expect_review_required(repo: Repository, account: Account, who: str) -> None:
    _, [number] = repo.submit(1)
    seen = until(lambda: account.pull(number, "reviewDecision")["reviewDecision"], repo.patience)
    assert seen == "REVIEW_REQUIRED", f"{who} reads `reviewDecision: {seen or 'null'}`"
