"""Predicts what trunk's branch protection and rulesets will do to a stack."""

from collections.abc import Iterator

from stacktool.commands.doctor.findings import Finding, failure
from stacktool.errors import StacktoolError
from stacktool.git.repository import Repository
from stacktool.policy.config import POLICY_PATH
from stacktool.stack.pulls import View, can_write

_AT_ITS_TURN = "Expect `stacktool land` to stop for a new approval at each change above the bottom."


def examine_rules(repo: Repository, view: View) -> Iterator[Finding]:
    """Yield findings on trunk's rules for reviews, the merge queue, signatures and merging."""
    yield _reviews(view)
    if view.rules.queue:
        yield Finding(
            "queue",
            "warning",
            f"{view.trunk} has a merge queue, so each change takes its own pass through it",
            "Land with `stacktool land --wait`, or leave it to the bot.",
        )
    else:
        yield Finding("queue", "ok", f"{view.trunk} has no merge queue")
    yield _signatures(repo, view)
    yield _merging(view)


def _reviews(view: View) -> Finding:
    """Report whether trunk's rules ask for a new approval after a rebase."""
    rules = view.rules
    if rules.dismiss_stale or rules.last_push_approval:
        rule = (
            "dismisses stale approvals" if rules.dismiss_stale else "wants the last push approved"
        )
        return Finding(
            "reviews",
            "warning",
            f"{view.trunk} {rule}, and landing a change rebases the one above it",
            f'{_AT_ITS_TURN} To avoid that, swap the rule for `approvals_cover = "same-patch"`, '
            "which applies to those who land with stacktool.",
        )
    if rules.hides_reviews:
        return Finding(
            "reviews",
            "warning",
            f"{view.trunk} shows no required review, as it also would to one who may bypass them",
            f"Set `approvals` under [land] in {POLICY_PATH} to the number that it requires.",
        )
    if rules.dismiss_stale is None and rules.approvals:
        return Finding(
            "reviews",
            "warning",
            f"only an admin can see whether {view.trunk} dismisses stale approvals",
            "Ask one. If it does, each change above the bottom needs approving again to land.",
        )
    return Finding("reviews", "ok", "no rule asks for a new approval after a rebase")


def _signatures(repo: Repository, view: View) -> Finding:
    """Report whether trunk requires signed commits, and whether git is set to sign."""
    objects = repo.objects
    try:
        signs = objects.signs
    except StacktoolError as error:
        return failure("signatures", error)
    if view.rules.signatures and not signs:
        return Finding(
            "signatures",
            "problem",
            f"{view.trunk} requires signed commits, and git is not set to sign",
            "Set up a key and run `git config commit.gpgSign true` before you submit. "
            "Revisions that are already pushed take `stacktool submit --force`.",
        )
    required = "required" if view.rules.signatures else "not required"
    return Finding("signatures", "ok", f"{required}, and git is set to sign" if signs else required)


def _merging(view: View) -> Finding:
    """Report whether the user may merge into trunk, and whether squashing is allowed."""
    is_barred = view.rules.restricted and not view.bypass.may_merge
    if is_barred or not can_write(view.project.permission):
        text = f"{view.viewer} may not update {view.trunk}"
        return Finding("merging", "warning", text, "Ask someone who may, or the bot, to land.")
    if view.rules.may_be_restricted:
        text = f"{view.viewer} may not push to {view.trunk}, and perhaps not merge either"
        return Finding("merging", "warning", text, "Ask an admin who may update it.")
    if "squash" not in view.project.styles & view.rules.styles and not view.rules.queue:
        return Finding(
            "merging",
            "warning",
            "squash merging is off, so landing replaces each change's revisions with one commit",
            "Allow squash merging to keep the review history.",
        )
    return Finding("merging", "ok", f"no rule keeps {view.viewer} from merging into {view.trunk}")
