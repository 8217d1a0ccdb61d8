"""Who may move a ref, and all that follows when one moves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stacktool.sandbox.git.bare import HEADS
from stacktool.sandbox.model import ci, issues, protection, pulls
from stacktool.sandbox.model.records import Lag, Pull, RefUpdate
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.model.tokens import Access

RULE_VIOLATION = "push declined due to repository rule violations"
_PROTECTED = "protected branch hook declined"
_QUEUED = (
    "error: A pull request for this branch has been added to a merge queue. Branches that\n"
    "are queued for merging cannot be updated. To modify this branch, dequeue the\n"
    "associated pull request.\n"
)


@dataclass(frozen=True)
class Rejection:
    reason: str
    """What git prints in brackets after the ref."""
    explanation: str = ""


def describe(repo: RepositoryState, who: str, ref: str, new: str | None) -> RefUpdate:
    """Return the update that moving `ref` to `new` would be, without making it."""
    old = repo.bare.refs.get(ref)
    forced = False
    if old and new:
        commits = repo.objects.kind(old) == repo.objects.kind(new) == "commit"
        forced = not (commits and repo.history.contains(new, old))
    return RefUpdate(ref, who, old, new, forced, repo.site.clock.now())


def may_push(repo: RepositoryState, who: str, ref: str | None = None) -> bool:
    """Return whether a user may push to a repository, or to one ref of it.

    Maintainers may also push to the branch of a fork's pull request that allows it.
    """
    if repo.allows(who, "write"):
        return True
    upstream = repo.parent
    return bool(upstream and upstream.allows(who, "write")) and any(
        pull.maintainer_can_modify and pull.head_repo is repo and ref in (None, HEADS + pull.head)
        for pull in _affected(repo)
    )


def is_guarded(repo: RepositoryState, access: Access, ref: str) -> bool:
    """Return whether a push to `ref` can be rejected by `judge`, which needs its objects."""
    is_limited = not access.allows("workflows=write")
    branch = ref.removeprefix(HEADS)
    is_ruled = bool(repo.rules_for(branch)) or _is_queued(repo, branch)
    return ref.startswith(HEADS) and (is_limited or is_ruled)


def _is_queued(repo: RepositoryState, branch: str) -> bool:
    """Return whether a branch is locked as the head of a queued pull request, not in a fork."""
    return any(e.pull.head_repo is repo and e.pull.head == branch for e in repo.queue)


def judge(
    repo: RepositoryState, update: RefUpdate, access: Access | None = None
) -> Rejection | None:
    """Return why a ref update is rejected by the token, the queue or the rules, or None."""
    if update.branch is None:
        return None
    if (
        access
        and not access.allows("workflows=write")
        and (path := _changed_workflow(repo, update))
    ):
        return Rejection(access.workflow_refusal(path))
    classic = f"error: GH006: Protected branch update failed for {update.ref}.\n"
    if _is_queued(repo, update.branch):
        return Rejection(_PROTECTED, classic + _QUEUED)
    for rules in repo.rules_for(update.branch):
        if repo.may_bypass(rules, update.who):
            continue
        faults = "".join(f"\n- {fault}\n" for fault in protection.push_faults(repo, rules, update))
        if faults and rules.classic:
            return Rejection(_PROTECTED, classic + faults)
        if faults:
            headline = f"GH013: Repository rule violations found for {update.ref}."
            return Rejection(RULE_VIOLATION, f"error: {headline}\n{faults}")
    return None


def check_api_update(
    repo: RepositoryState, who: str, ref: str, new: str | None, access: Access, *, force: bool
) -> None:
    """Refuse a ref update through the API that a push could not make either."""
    repo.require(who, "write")
    if ref.startswith("refs/pull/") or not repo.bare.accepts(ref):
        raise Refusal(422, f"{ref} is not a valid ref name.")
    if new is None and ref not in repo.bare.refs:
        raise Refusal(422, "Reference does not exist")
    if new is None and ref == HEADS + repo.default_branch:
        raise Refusal(422, "Cannot delete the default branch")
    if new and repo.objects.kind(new) != "commit":
        raise Refusal(422, "Object does not exist")
    update = describe(repo, who, ref, new)
    if update.forced and not force:
        raise Refusal(422, "Update is not a fast forward")
    if rejection := judge(repo, update, access):
        raise Refusal(422, rejection.explanation.split(": ", 2)[-1] or rejection.reason)


def move(repo: RepositoryState, who: str, targets: Mapping[str, str | None]) -> None:
    """Moves refs at once, whatever the rules say."""
    updates = [describe(repo, who, ref, new) for ref, new in targets.items()]
    updates = [update for update in updates if update.old != update.new]
    for update in updates:
        repo.bare.write(update.ref, update.new)
    follow(repo, updates)


def rename(repo: RepositoryState, who: str, old: str, new: str) -> None:
    """Rename a branch as GitHub does, which gives git no redirect.

    Pull requests into it are retargeted, and those whose head it is are closed.
    """
    if repo.tip(old) is None:
        raise Refusal(404, "Branch not found")
    if repo.tip(new) or not repo.bare.accepts(HEADS + new):
        raise Refusal(422, f"{new} is not a free and valid branch name.")
    move(repo, who, {HEADS + new: repo.tip(old)})
    if old == repo.default_branch:
        repo.default_branch = new
        repo.bare.point_head(new)
    if rules := next((r for r in repo.rules if r.classic and r.pattern == old), None):
        rules.pattern = new
    for pull in repo.open_pulls():
        if pull.base == old:
            pulls.move_base(pull, who, new)
    move(repo, who, {HEADS + old: None})
    repo.renamed[old] = new


def adopt(repo: RepositoryState, who: str, targets: Mapping[str, str | None]) -> None:
    """Record ref updates that git has made on disk, and apply their side effects."""
    updates = [describe(repo, who, ref, new) for ref, new in targets.items()]
    updates = [update for update in updates if update.old != update.new]
    for update in updates:
        repo.bare.remember(update.ref, update.new)
    follow(repo, updates)


def follow(repo: RepositoryState, updates: Sequence[RefUpdate]) -> None:
    """Apply the side effects of ref updates: webhooks, closing keywords, pull requests, CI."""
    repo.ref_log += updates
    moved = {update.branch: update for update in updates if update.branch}
    for update in updates:
        repo.announce("push", None, update.who, update)
    # Keywords go first: they close a pull request before it can turn merged.
    trunk = moved.get(repo.default_branch)
    if trunk and trunk.old and trunk.new and (repo.pulls or repo.issues):
        for commit in repo.history.between([trunk.old], trunk.new):
            issues.close_mentioned(repo, commit.message, trunk.who, commit.sha)
    for pull in _affected(repo):
        head = moved.get(pull.head) if pull.head_repo is repo else None
        base = moved.get(pull.base) if pull.repo is repo else None
        if pull.state == "open":
            _follow_pull(pull, head, base)
    for branch, update in moved.items():
        if update.new:
            ci.start_for_push(repo, branch, update.old, update.new, update.who)


def _follow_pull(pull: Pull, head: RefUpdate | None, base: RefUpdate | None) -> None:
    """Update a pull request whose head or base branch has moved or been deleted."""
    for side, update in (("head", head), ("base", base)):
        if update and update.new is None:
            pull.record(f"{side}_ref_deleted", update.who)
            pulls.end_by_accident(pull, update.who, f"{side} deleted")
            return
    if base and base.forced:
        pull.record("base_ref_force_pushed", base.who, before=base.old, commit=base.new)
    if head:
        pull.lag = Lag(pull.repo.settings.head_lag, head.who)
    if base and pull.lag:
        pull.lag.base_moved = True
    if pull.lag and pull.lag.reads == 0:
        pulls.catch_up(pull)
    elif base and base.old:
        pulls.follow_base(pull, base.who, base.old)


def _affected(repo: RepositoryState) -> list[Pull]:
    """Return the open pull requests of a repository, and of its parent if it is a fork."""
    return repo.open_pulls() + (repo.parent.open_pulls() if repo.parent else [])


def _changed_workflow(repo: RepositoryState, update: RefUpdate) -> str | None:
    """Return the path of a workflow file that the pushed commits change, if any."""
    for commit in repo.history.between(repo.branches().values(), update.new) if update.new else []:
        if len(commit.parents) == 1:
            for path in repo.history.changed_paths(commit.parents[0], commit.sha):
                if path.startswith(".github/workflows/"):
                    return path
    return None
