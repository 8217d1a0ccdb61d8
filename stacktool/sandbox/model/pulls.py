"""The life of a pull request, with the sharp edges that a stack tool has to avoid."""

from stacktool.sandbox.git.bare import HEADS
from stacktool.sandbox.model import ci, issues, reviews
from stacktool.sandbox.model.records import Accident, Issue, Pull
from stacktool.sandbox.model.refusals import Invalid, Refusal
from stacktool.sandbox.model.site import ACTIONS
from stacktool.sandbox.model.state import RepositoryState


def open_pull(
    repo: RepositoryState,
    who: str,
    *,
    head: str,
    base: str,
    title: str,
    body: str = "",
    draft: bool = False,
    head_repo: RepositoryState | None = None,
    maintainer_can_modify: bool = True,
) -> Pull:
    """Opens a pull request. `head` is a branch, or `OWNER:BRANCH` in a fork."""
    owner, _, head = head.rpartition(":")
    head, base = head.removeprefix(HEADS), base.removeprefix(HEADS)
    source = head_repo or _fork_of(repo, owner or repo.owner)
    head_sha, base_sha = source and source.tip(head), repo.tip(base)
    if not (source and head_sha and base_sha):
        side = "head" if base_sha else "base"
        raise Invalid(
            None,
            field=side,
            code="invalid",
            graphql="Head sha can't be blank, Base sha can't be blank, "
            f"No commits between {base} and {head}, {side.capitalize()} ref must be a branch",
        )
    if who == ACTIONS and not repo.settings.actions_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests")
    issues.check_text(title, body)
    if _has_open_duplicate(repo, source, head, base):
        raise Invalid(f"A pull request already exists for {source.owner}:{head}.")
    if repo.history.contains(base_sha, head_sha):
        raise Invalid(f"No commits between {base} and {head}")
    if repo.history.merge_base(base_sha, head_sha) is None:
        raise Invalid(f"The {head} branch has no history in common with {base}")
    _check_draft(repo, draft)
    repo.site.limits.create(who, repo.site.clock.now(), pull=True)
    pushers = (u.who for u in reversed(source.ref_log) if u.ref == HEADS + head)
    pull = Pull(
        repo=repo,
        number=repo.next_number(),
        title=title.strip(),
        body=body,
        author=who,
        draft=draft,
        base=base,
        base_sha=base_sha,
        head=head,
        head_sha=head_sha,
        head_repo=source,
        last_pusher=next(pushers, who),
        maintainer_can_modify=maintainer_can_modify and source is not repo,
    )
    repo.pulls[pull.number] = repo.site.register(pull)
    pull.announce("opened", who)
    _show_head(pull, who)
    return pull


def update(
    issue: Issue,
    who: str,
    *,
    title: str | None = None,
    body: str | None = None,
    base: str | None = None,
    state: str | None = None,
) -> None:
    issues.check_text(title, body)
    if isinstance(issue, Pull) and base is not None:
        retarget(issue, who, base)
    if state == "open":
        reopen(issue, who)
    issues.edit(issue, who, title, body)
    if state == "closed":
        issues.close(issue, who)


def retarget(pull: Pull, who: str, base: str) -> None:
    """Change a pull request's base, or refuse where GitHub would."""
    repo, tip = pull.repo, pull.repo.tip(base)

    def refuse(reason: str) -> Invalid:
        return Invalid(reason, field="base", code="invalid")

    if pull.stack:
        raise refuse("Cannot change the base branch because the pull request is part of a stack.")
    if base == pull.base:
        return
    if pull.state != "open":
        raise refuse("Cannot change the base branch of a closed pull request.")
    if tip is None:
        raise refuse(f"Proposed base branch '{base}' was not found")
    if repo.history.contains(tip, pull.head_sha):
        raise refuse(
            f"There are no new commits between base branch '{base}' and head branch '{pull.head}'"
        )
    if _has_open_duplicate(repo, pull.head_repo, pull.head, base):
        raise refuse(
            f"A pull request already exists for base branch '{base}' and head branch '{pull.head}'"
        )
    move_base(pull, who, base)


def move_base(pull: Pull, who: str, base: str, event: str = "base_ref_changed") -> None:
    """Change a pull request's base without any check, and apply the side effects.

    No CI starts, since by default workflows ignore an `edited` event.
    """
    changes = {"base": {"ref": {"from": pull.base}, "sha": {"from": pull.base_sha}}}
    pull.record(event, who, old=pull.base, new=base)
    pull.base = base
    pull.base_sha = pull.base_tip
    pull.unknown_for_reads = pull.repo.settings.mergeability_lag
    leave_queue(pull, who, "The base branch was changed")
    reviews.dismiss_stale(pull, who, "The base branch was changed.", base_changed=True)
    reviews.request_code_owners(pull, who)
    pull.announce("edited", who, changes=changes)


def reopen(issue: Issue, who: str) -> None:
    if not isinstance(issue, Pull) or issue.state == "open":
        issues.reopen(issue, who)
        return
    if obstacle := _reopening_obstacle(issue):
        raise Invalid(
            f"state cannot be changed. {obstacle}",
            field="state",
            graphql="Could not open the pull request.",
        )
    issue.head_sha = issue.head_repo.tip(issue.head) or issue.head_sha
    issues.reopen(issue, who)
    _show_head(issue, who)


def set_draft(pull: Pull, who: str, draft: bool) -> None:
    if pull.state != "open":
        raise Invalid("Pull request is closed")
    _check_draft(pull.repo, draft)
    if pull.draft != draft:
        pull.draft = draft
        pull.record("convert_to_draft" if draft else "ready_for_review", who)
        leave_queue(pull, who, "The pull request was converted to a draft")
        reviews.request_code_owners(pull, who)
        pull.announce("converted_to_draft" if draft else "ready_for_review", who)


def catch_up(pull: Pull) -> None:
    """Make a lagging pull request show its branch's tip, with all effects of that push."""
    lag, pull.lag = pull.lag, None
    history, old, new = pull.repo.history, pull.head_sha, pull.head_repo.tip(pull.head)
    if lag is None or new is None or new == old:
        return
    who, old_merge_base = lag.pusher, history.merge_base(pull.base_sha, old)
    if not history.contains(new, old):
        pull.record("head_ref_force_pushed", who, before=old, commit=new)
    pull.head_sha, pull.last_pusher = new, who
    pull.touch()
    if history.contains(pull.base_tip, new):
        pull.repo.bare.write(f"refs/pull/{pull.number}/head", new)
        end_by_accident(pull, who, "reachable" if lag.base_moved else "head emptied")
        return
    if pull.merge_base != old_merge_base:
        reviews.dismiss_stale(
            pull, who, "The merge-base changed after approval.", base_changed=True
        )
    elif history.tree(old) != history.tree(new):
        reviews.dismiss_stale(pull, who, "New commits were pushed.", base_changed=False)
    pull.announce("synchronize", who, before=old, after=new)
    _show_head(pull, who)


def follow_base(pull: Pull, who: str, old_tip: str) -> None:
    """React to a moved base: mark the pull request merged, or dismiss stale approvals.

    The head that is on show counts, even if a newer one has been pushed.
    """
    history = pull.repo.history
    if history.contains(pull.base_tip, pull.head_sha):
        end_by_accident(pull, who, "reachable")
    elif pull.merge_base != history.merge_base(old_tip, pull.head_sha):
        reviews.dismiss_stale(
            pull, who, "The merge-base changed after approval.", base_changed=True
        )
        reviews.request_code_owners(pull, who)


def mark_merged(pull: Pull, who: str, sha: str) -> None:
    pull.merge_sha, pull.merged_by = sha, who
    pull.record("merged", who, commit=sha)
    issues.close(pull, who, state="merged")
    if pull.base == pull.repo.default_branch:
        issues.close_mentioned(pull.repo, pull.body, who, sha)


def end_by_accident(pull: Pull, who: str, cause: str) -> None:
    """Close or merge a pull request as the side effect of a push, and record an `Accident`."""
    repo = pull.repo
    if cause == "reachable":
        mark_merged(pull, who, pull.head_sha)
    else:
        issues.close(pull, who)
    trunk = repo.tip(repo.default_branch)
    repo.accidents.append(
        Accident(pull.number, pull.state, cause, who, pull.base, pull.head_sha, trunk)
    )


def leave_queue(pull: Pull, who: str, reason: str) -> None:
    if entry := pull.queue_entry:
        pull.repo.queue.remove(entry)
        if entry.branch and pull.repo.tip(entry.branch):
            pull.repo.bare.write(HEADS + entry.branch, None)
        pull.record("removed_from_merge_queue", who, reason=reason, commit=entry.sha)
        pull.announce("dequeued", who, reason=reason)


def _show_head(pull: Pull, who: str) -> None:
    """Publish a pull request's head: set its ref, ask the code owners, and start CI."""
    pull.base_sha = pull.base_tip
    pull.unknown_for_reads = pull.repo.settings.mergeability_lag
    pull.repo.bare.write(f"refs/pull/{pull.number}/head", pull.head_sha)
    reviews.request_code_owners(pull, who)
    ci.start_for_pull(pull, who)


def _reopening_obstacle(pull: Pull) -> str | None:
    repo = pull.repo
    head, base = pull.head_repo.tip(pull.head), repo.tip(pull.base)
    if pull.state == "merged":
        return "The pull request cannot be reopened."
    if head is None or base is None:
        return f"The {pull.base if head else pull.head} branch has been deleted."
    if not repo.history.contains(head, pull.head_sha):
        return f"The {pull.head} branch was force-pushed or recreated."
    if repo.history.contains(base, head):
        return f"There are no new commits on the {pull.head} branch."
    if _has_open_duplicate(repo, pull.head_repo, pull.head, pull.base):
        return f"There is already an open pull request from {pull.head} to {pull.base}."
    return None


def _check_draft(repo: RepositoryState, draft: bool) -> None:
    if draft and not repo.settings.drafts:
        raise Refusal(422, "Draft pull requests are not supported in this repository.")


def _has_open_duplicate(
    repo: RepositoryState, source: RepositoryState, head: str, base: str
) -> bool:
    """Return whether an open pull request has this head and this base already."""
    return any((p.head, p.base, p.head_repo) == (head, base, source) for p in repo.open_pulls())


def _fork_of(repo: RepositoryState, owner: str) -> RepositoryState | None:
    """Return the repository that `owner` has in the fork network of `repo`, if any."""
    if owner.lower() == repo.owner.lower():
        return repo
    network = (other for other in repo.site.repositories.values() if other.history is repo.history)
    return next((other for other in network if other.owner.lower() == owner.lower()), None)
