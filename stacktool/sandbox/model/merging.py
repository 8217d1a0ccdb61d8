"""The merge button, and the other buttons that make commits."""

from stacktool.sandbox.git.bare import HEADS
from stacktool.sandbox.git.objects import Commit
from stacktool.sandbox.model import protection, pulls, refs
from stacktool.sandbox.model.records import Pull
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.rules import Rules

_METHOD_NAMES = {"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}


def mergeable(pull: Pull) -> bool | None:
    """Return whether a pull request merges cleanly, or None if it is closed or not yet known."""
    if pull.state != "open" or pull.unknown_for_reads:
        return None
    return pull.repo.history.merge(pull.base_tip, pull.head_sha) is not None


def merge_state(pull: Pull, viewer: str) -> str:
    """Return GitHub's merge state for a pull request, such as `clean`, `behind` or `blocked`."""
    clean = mergeable(pull)
    if not clean:
        return "unknown" if clean is None else "dirty"
    applying = pull.repo.rules_for(pull.governing_branch)
    if any(protection.is_behind(pull, rules) and not rules.merge_queue for rules in applying):
        return "behind"
    if any(any(protection.merge_faults(pull, rules, viewer, queued=True)) for rules in applying):
        return "blocked"
    unsettled = protection.check_state(pull.repo, pull.head_sha) in ("failing", "pending")
    return "unstable" if unsettled else "clean"


def merge(
    pull: Pull,
    who: str,
    method: str,
    *,
    sha: str | None = None,
    title: str | None = None,
    body: str | None = None,
    bypass: bool = True,
    enforce: bool = True,
) -> str:
    """Merge a pull request into its base, and return the new tip.

    Someone who may bypass a rule does so, unless `bypass` is False.
    """
    check_ready(pull, sha)
    onto = pull.base_tip
    new = build(pull, who, method, onto, title=title, body=body)
    if enforce:
        check_rules(pull, who, method, pull.repo.history.between([onto], new), bypass=bypass)
    finish(pull, who, new)
    return new


def check_ready(pull: Pull, sha: str | None) -> None:
    """Refuse to merge a pull request that is closed, is a draft, or whose head has moved."""
    if pull.state != "open":
        raise Refusal(405, "Pull Request is not mergeable")
    if pull.draft:
        raise Refusal(405, "Pull Request is still a draft")
    if sha not in (None, pull.head_sha) or pull.head_repo.tip(pull.head) != pull.head_sha:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")


def check_rules(pull: Pull, who: str, method: str, new: list[Commit], *, bypass: bool) -> None:
    """Refuse a merge that breaks the repository's settings or the base branch's rules."""
    repo = pull.repo
    if method not in repo.settings.merge_methods:
        raise Refusal(405, f"{_METHOD_NAMES[method]} are not allowed on this repository.")
    for rules in repo.rules_for(pull.governing_branch):
        if bypass and repo.may_bypass(rules, who):
            continue
        faults = [*protection.merge_faults(pull, rules, who)]
        faults += protection.commit_faults(repo, rules, new)
        if rules.merge_queue:
            faults.append(protection.QUEUE_ONLY)
        if method not in rules.merge_methods:
            faults.append(f"{_METHOD_NAMES[method]} are not allowed on this branch.")
        if rules.signatures and method == "squash" and who != pull.author:
            faults.append("Only the author can squash into a branch that requires signed commits.")
        refuse_faults(rules, faults)


def refuse_faults(rules: Rules, faults: list[str]) -> None:
    """Raise GitHub's refusal for these broken rules, if there are any."""
    faults = list(dict.fromkeys(faults))
    if faults and rules.classic:
        raise Refusal(405, " ".join(faults))
    if faults:
        raise Refusal(405, "\n\n".join(["Repository rule violations found", *faults, ""]))


def build(
    pull: Pull,
    who: str,
    method: str,
    onto: str,
    *,
    title: str | None = None,
    body: str | None = None,
) -> str:
    """Write the commits of merging a pull request onto `onto`, and return the last one's id."""
    repo, history = pull.repo, pull.repo.history
    if pull.stack:
        tree = history.merge_trees(*map(history.tree, (pull.merge_base, onto, pull.head_sha)))
    else:
        tree = history.merge(onto, pull.head_sha)
    if tree is None:
        raise Refusal(405, "Pull Request is not mergeable")
    if method == "rebase":
        return rebase(pull, who, pull.merge_base, onto)
    if method == "squash":
        usual, parents, author = _squash_message(pull), [onto], pull.author
    else:
        headline = f"Merge pull request #{pull.number} from {pull.head_repo.owner}/{pull.head}"
        usual, parents, author = (headline, pull.title), [onto, pull.head_sha], who
    message = f"{title or usual[0]}\n\n{usual[1] if body is None else body}"
    return repo.web_commit(tree, parents, message.replace("\r\n", "\n").strip(), author)


def rebase(pull: Pull, who: str, start: str, onto: str) -> str:
    """Replay the head's commits after `start` onto `onto`, unsigned, and return the new tip.

    Commits that end up empty are dropped.
    """
    repo, history = pull.repo, pull.repo.history
    commits = history.between([start], pull.head_sha)
    if len(commits) > 100 or any(len(commit.parents) != 1 for commit in commits):
        raise Refusal(405, "This branch can't be rebased")
    for commit in commits:
        tree = history.merge_trees(history.tree(commit.parents[0]), history.tree(onto), commit.tree)
        if tree is None:
            raise Refusal(405, "This branch can't be rebased")
        if tree != history.tree(onto):
            committer = repo.identity(who)
            onto = repo.objects.write_commit(tree, [onto], commit.message, commit.author, committer)
    return onto


def finish(pull: Pull, who: str, sha: str) -> None:
    """Mark a pull request as merged at `sha`, move its base there, and maybe delete its head."""
    pull.base_sha = pull.merge_base if pull.stack else pull.base_tip
    pulls.mark_merged(pull, who, sha)
    refs.move(pull.repo, who, {HEADS + pull.governing_branch: sha})
    if pull.repo.settings.delete_on_merge and not pull.stack:
        delete_head(pull, who)


def delete_head(pull: Pull, who: str) -> None:
    """Delete a merged pull request's branch as the button does, retargeting those above."""
    repo = pull.repo
    in_use = any((other.head_repo, other.head) == (repo, pull.head) for other in repo.open_pulls())
    if pull.head_repo is not repo or in_use or repo.rules_for(pull.head):
        return
    if not repo.settings.delete_closes_children:
        for child in repo.open_pulls():
            if child.base == pull.head:
                pulls.move_base(child, who, pull.base, "automatic_base_change_succeeded")
    pull.record("head_ref_deleted", who)
    refs.move(repo, who, {HEADS + pull.head: None})


def update_branch(pull: Pull, who: str, method: str = "merge") -> str:
    """Merge the base into a pull request's head, or rebase the head, and return the new tip."""
    repo, base = pull.repo, pull.base_tip
    pulls.catch_up(pull)
    if repo.history.contains(pull.head_sha, base):
        raise Refusal(422, "There are no new commits on the base branch.")
    tree = repo.history.merge(pull.head_sha, base)
    if tree is None:
        raise Refusal(422, "merge conflict between base and head")
    if method == "rebase":
        sha = rebase(pull, who, pull.merge_base, base)
    else:
        message = f"Merge branch '{pull.base}' into {pull.head}"
        sha = repo.web_commit(tree, [pull.head_sha, base], message, who)
    refs.move(pull.head_repo, who, {HEADS + pull.head: sha})
    return sha


def _squash_message(pull: Pull) -> tuple[str, str]:
    """Return the default title and body of a squash merge, by the repository's settings."""
    settings = pull.repo.settings
    commits = pull.repo.history.between([pull.base_tip], pull.head_sha)
    commits = [commit for commit in commits if len(commit.parents) == 1]
    only = commits[0] if len(commits) == 1 else None
    title = only.title if only and settings.squash_title == "COMMIT_OR_PR_TITLE" else pull.title
    messages = only.body if only else "\n\n".join(f"* {commit.message}" for commit in commits)
    bodies = {"COMMIT_MESSAGES": messages, "PR_BODY": pull.body, "BLANK": ""}
    return f"{title} (#{pull.number})", bodies[settings.squash_message]
