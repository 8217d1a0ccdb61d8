"""The merge queue: each entry is tested on top of those ahead, and merges when it is green."""

from stacktool.sandbox.git.bare import HEADS
from stacktool.sandbox.model import ci, merging, protection, pulls
from stacktool.sandbox.model.records import Pull, QueueEntry
from stacktool.sandbox.model.refusals import Invalid, Refusal
from stacktool.sandbox.model.state import RepositoryState

QUEUE_BOT = "github-merge-queue[bot]"
_CHECK_TIMEOUT = 3600


def check_entry(pull: Pull, who: str, sha: str | None) -> None:
    """Refuse a pull request that may not join the merge queue."""
    repo = pull.repo
    if not repo.queue_method(pull.governing_branch):
        raise Invalid(f"No merge queue found for branch '{pull.governing_branch}'")
    if pull.queue_entry:
        raise Invalid("Pull request is already in the queue")
    merging.check_ready(pull, sha)
    if repo.history.merge(pull.base_tip, pull.head_sha) is None:
        raise Invalid("Pull request has merge conflicts")
    for rules in repo.rules_for(pull.governing_branch):
        merging.refuse_faults(rules, [*protection.merge_faults(pull, rules, who, queued=True)])


def enqueue(pull: Pull, who: str, sha: str | None = None, *, jump: bool = False) -> QueueEntry:
    check_entry(pull, who, sha)
    repo = pull.repo
    entry = repo.site.register(QueueEntry(pull=pull, enqueuer=who, jump=jump))
    repo.queue.insert(0 if jump else len(repo.queue), entry)
    pull.record("added_to_merge_queue", who)
    pull.announce("enqueued", who)
    return entry


def state(entry: QueueEntry) -> str:
    """Return GitHub's state for a queue entry, by the required checks on its commit."""
    if entry.sha is None:
        return "QUEUED"
    repo = entry.pull.repo
    results = {
        protection.check_state(repo, entry.sha, name, app)
        for rules in repo.rules_for(entry.pull.governing_branch)
        for name, app in rules.required_checks.items()
    }
    if "failing" in results:
        return "UNMERGEABLE"
    return "MERGEABLE" if results <= {"passing"} else "AWAITING_CHECKS"


def advance(repo: RepositoryState) -> None:
    """Rebuild the queue's outdated entries, and merge or eject those at its front."""
    if repo.settings.queue_paused:
        return
    tips: dict[str, str] = {}
    for entry in list(repo.queue):
        pull, branch = entry.pull, entry.pull.governing_branch
        if pull.state != "open":
            _eject(pull, "The pull request was closed")
        onto = tips.get(branch) or repo.tip(branch)
        if pull.queue_entry is None or onto is None:
            continue
        if entry.parent != onto:
            _build(entry, onto)
        if pull.queue_entry and branch not in tips:
            _decide(entry)
        if pull.queue_entry and entry.sha:
            tips[branch] = entry.sha


def _build(entry: QueueEntry, onto: str) -> None:
    """Build an entry's test commit on `onto` and start CI, or eject it at a conflict."""
    pull, repo = entry.pull, entry.pull.repo
    method = repo.queue_method(pull.governing_branch) or "merge"
    try:
        entry.sha = merging.build(pull, entry.enqueuer, method, onto)
    except Refusal:
        _eject(pull, "MERGE_CONFLICT")
        return
    if entry.branch:
        repo.bare.write(HEADS + entry.branch, None)
    entry.parent, entry.updated_at = onto, repo.site.clock.now()
    entry.branch = f"gh-readonly-queue/{pull.governing_branch}/pr-{pull.number}-{onto}"
    repo.bare.write(HEADS + entry.branch, entry.sha)
    ci.start_for_group(pull, entry.branch, entry.sha)
    ci.start_for_push(repo, entry.branch, onto, entry.sha, QUEUE_BOT)


def _decide(entry: QueueEntry) -> None:
    """Merge the front entry if its checks passed, or eject it if they failed or timed out."""
    pull, verdict = entry.pull, state(entry)
    if verdict == "MERGEABLE" and entry.sha:
        pulls.leave_queue(pull, QUEUE_BOT, "MERGE")
        merging.finish(pull, entry.enqueuer, entry.sha)
    elif verdict == "UNMERGEABLE":
        _eject(pull, "CI_FAILURE")
    elif pull.repo.site.clock.now() > entry.updated_at + _CHECK_TIMEOUT:
        _eject(pull, "CI_TIMEOUT")


def _eject(pull: Pull, reason: str) -> None:
    """Take a pull request out of the queue, with those above it in its native stack."""
    above = pull.stack.pulls[pull.stack.pulls.index(pull) :] if pull.stack else [pull]
    for leaving in above:
        pulls.leave_queue(leaving, QUEUE_BOT, reason)
