"""Judges merges and pushes by a branch's rules, in the words that GitHub uses."""

import re
from collections.abc import Iterator, Sequence

from stacktool.sandbox.git.objects import Commit
from stacktool.sandbox.model.checks import PASSING, Check, Status
from stacktool.sandbox.model.owners import code_owners
from stacktool.sandbox.model.records import Pull, RefUpdate, Review
from stacktool.sandbox.model.rules import Rules
from stacktool.sandbox.model.state import RepositoryState

QUEUE_ONLY = "Changes must be made through the merge queue"


def opinions(pull: Pull, *, writers_only: bool = True) -> list[Review]:
    """Return each reviewer's latest review that is more than a comment."""
    latest = {review.author: review for review in pull.reviews if review.state != "COMMENTED"}
    return [r for r in latest.values() if not writers_only or pull.repo.allows(r.author, "write")]


def latest_statuses(repo: RepositoryState, sha: str) -> list[Status]:
    return list({status.context: status for status in repo.statuses.get(sha, [])}.values())


def combined_state(statuses: Sequence[Status]) -> str:
    states = {status.state for status in statuses}
    if states & {"error", "failure"}:
        return "failure"
    return "success" if states == {"success"} else "pending"


def latest_checks(repo: RepositoryState, sha: str) -> list[Check]:
    checks = [check for check in repo.checks.get(sha, []) if not check.suite.is_queued]
    return list(
        {(c.name, c.suite.app, c.suite.workflow, c.suite.event): c for c in checks}.values()
    )


def check_state(
    repo: RepositoryState, sha: str, name: str | None = None, app: int | None = None
) -> str:
    """Return `expected`, `failing`, `pending` or `passing` for one check, or for all."""
    reports = [(c.name, c.suite.app, c.conclusion) for c in latest_checks(repo, sha)]
    reports += [(s.context, s.creator, s.state) for s in latest_statuses(repo, sha)]
    results = {
        result or "pending"
        for context, reporter, result in reports
        if name in (None, context) and app in (None, repo.site.app_ids.get(reporter))
    }
    if not results:
        return "expected"
    if results - PASSING - {"pending"}:
        return "failing"
    return "pending" if "pending" in results else "passing"


def is_behind(pull: Pull, rules: Rules) -> bool:
    """Return whether the rules want a pull request up to date with its base, and it is not."""
    return bool(rules.strict and rules.checks) and pull.merge_base != pull.base_tip


def review_decision(pull: Pull) -> str | None:
    applying = pull.repo.rules_for(pull.governing_branch)
    if not any(r.approvals or r.code_owners or r.last_push_approval for r in applying):
        return None
    if any(review.state == "CHANGES_REQUESTED" for review in opinions(pull)):
        return "CHANGES_REQUESTED"
    missing = any(any(_approval_faults(pull, rules)) for rules in applying)
    return "REVIEW_REQUIRED" if missing else "APPROVED"


def merge_faults(pull: Pull, rules: Rules, who: str, *, queued: bool = False) -> Iterator[str]:
    """Yield each reason why the rules forbid merging a pull request, whatever the method."""
    repo = pull.repo
    yield from _pusher_faults(repo, rules, who)
    yield from review_faults(pull, rules)
    yield from _check_faults(
        repo, rules, pull.head_sha, stale=is_behind(pull, rules) and not queued
    )
    if rules.signatures:
        yield from _signature_faults(repo.history.between([pull.base_tip], pull.head_sha))


def commit_faults(repo: RepositoryState, rules: Rules, commits: Sequence[Commit]) -> Iterator[str]:
    """Yield each rule on signatures, linear history or messages that the commits break."""
    if rules.signatures:
        yield from _signature_faults(commits)
    if rules.linear_history and any(len(commit.parents) > 1 for commit in commits):
        yield "This branch must not contain merge commits."
    pattern = rules.message_pattern
    if pattern and not all(re.search(pattern, commit.message) for commit in commits):
        yield f"Commit message must match a given regex pattern: {pattern}"


def push_faults(repo: RepositoryState, rules: Rules, update: RefUpdate) -> Iterator[str]:
    """Yield each reason why the rules forbid this push to a branch."""
    yield from _pusher_faults(repo, rules, update.who)
    if update.new is None:
        if not rules.allow_deletions:
            yield "Cannot delete this branch"
        return
    if update.forced and not rules.allow_force_pushes:
        yield "Cannot force-push to this branch"
    known = [update.old] if update.old else repo.branches().values()
    yield from commit_faults(repo, rules, repo.history.between(known, update.new))
    if update.old is None:
        return
    pull = _merged_locally(repo, update)
    if rules.merge_queue:
        yield QUEUE_ONLY
    if rules.pull_request:
        if pull:
            yield from review_faults(pull, rules)
        else:
            yield "Changes must be made through a pull request."
    yield from _check_faults(repo, rules, pull.head_sha if pull else update.new)


def _merged_locally(repo: RepositoryState, update: RefUpdate) -> Pull | None:
    """Return the up-to-date pull request that a push merges, with nothing else, if any."""
    assert update.old and update.new
    commit = repo.objects.commit(update.new)
    for pull in repo.open_pulls():
        if pull.base == update.branch and repo.history.contains(pull.head_sha, update.old):
            merges = commit.parents == (update.old, pull.head_sha)
            same_tree = commit.tree == repo.history.tree(pull.head_sha)
            if commit.sha == pull.head_sha or (merges and same_tree):
                return pull
    return None


def _pusher_faults(repo: RepositoryState, rules: Rules, who: str) -> Iterator[str]:
    if rules.pushers is not None and not any(repo.includes(name, who) for name in rules.pushers):
        yield (
            "You're not authorized to push to this branch."
            if rules.classic
            else "Cannot update this protected ref."
        )


def _signature_faults(commits: Sequence[Commit]) -> Iterator[str]:
    if not all(commit.signed for commit in commits):
        yield "Commits must have verified signatures."


def review_faults(pull: Pull, rules: Rules) -> Iterator[str]:
    """Yield each reason why a pull request's reviews and threads do not satisfy the rules."""
    if not rules.pull_request:
        return
    twins = [pull, *(other for other in pull.repo.open_pulls() if other.head_sha == pull.head_sha)]
    if any(review.state == "CHANGES_REQUESTED" for twin in twins for review in opinions(twin)):
        yield "1 review requesting changes by reviewers with write access."
    yield from _approval_faults(pull, rules)
    if rules.resolve_threads and any(t.seen_by(None) and not t.resolved for t in pull.threads):
        yield "All comments must be resolved."


def _approval_faults(pull: Pull, rules: Rules) -> Iterator[str]:
    approvals = [review for review in opinions(pull) if review.state == "APPROVED"]
    if len(approvals) < rules.approvals:
        reviews = "review is" if rules.approvals == 1 else "reviews are"
        yield (
            f"At least {rules.approvals} approving {reviews} required "
            "by reviewers with write access."
        )
    if rules.last_push_approval and not any(
        review.sha == pull.head_sha and review.author != pull.last_pusher for review in approvals
    ):
        yield "New changes require approval from someone other than the last pusher."
    for owners in code_owners(pull) if rules.code_owners else []:
        if not any(pull.repo.includes(owner, r.author) for owner in owners for r in approvals):
            yield f"Waiting on code owner review from {' and/or '.join(owners)}."
            return


def _check_faults(
    repo: RepositoryState, rules: Rules, sha: str, *, stale: bool = False
) -> Iterator[str]:
    for environment in rules.deployments:
        yield f"Missing successful active {environment} deployment."
    for name, app in rules.required_checks.items():
        state = "expected" if stale else check_state(repo, sha, name, app)
        if state != "passing":
            yield f'Required status check "{name}" is {state.replace("pending", "in progress")}.'
