"""Finds the open pull request that already has a commit, so that it gets no second one.

The forge knows a commit by its id. A copy that was amended or rebased has another, and is traced
through the branch that is checked out and the branches that this clone has fetched.
"""

from collections.abc import Sequence

from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.read.for_submit import Survey
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.links import link_url
from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import Slot
from stacktool.workspace.context import Context


def find_holders(
    context: Context, found: Survey, commits: Sequence[Commit]
) -> dict[str, PullRequest]:
    """By commit. `found` has those that the forge knows by the commits' own ids."""
    if not commits:
        return {}
    repo, view = context.repo, found.view
    pulls, branches = dict(view.pulls), dict(view.branches)
    if query := _about_copies(context, found, commits):
        more = found.target.read(query)
        pulls, branches = pulls | dict(more.pulls), branches | dict(more.branches)
    holders: dict[str, PullRequest] = {}
    for pull in (pull for _, pull in sorted(pulls.items()) if _may_hold(found, pull)):
        head, base = branches_of(pull).tip(branches), branches.get(pull.base, found.stack.trunk_tip)
        context.transport.fetch([head, base])
        theirs = [
            *map(repo.objects.commit, repo.history.between([found.stack.trunk_tip, base], [head]))
        ]
        # A backport is a copy on purpose.
        is_backport = view.trunk not in (view.project.default_branch, pull.base)
        marks = {mark for c in theirs for mark in (c.sha, None if is_backport else c.fingerprint)}
        for commit in commits:
            if commit.sha in marks or commit.fingerprint in marks:
                holders.setdefault(commit.sha, pull)
    return holders


def _may_hold(found: Survey, pull: PullRequest) -> bool:
    """The user's own changes are found, and adopted, by their `orig`."""
    branches = branches_of(pull)
    return pull.is_open and not (branches.made_by_submit and branches.belongs_to(found.view.viewer))


def _about_copies(context: Context, found: Survey, commits: Sequence[Commit]) -> Query | None:
    repo, view = context.repo, found.view
    marks, own = {c.fingerprint for c in commits}, {c.sha for c in commits}
    since = min(commit.author.seconds for commit in commits)
    emails = {commit.author.email for commit in commits}
    fetched = repo.history.fetched_by(emails, since, exclude=found.stack.trunk_tip)
    copies = [commit for commit in fetched if commit.fingerprint in marks]
    # An `orig` branch has no pull request, but its commit names one.
    urls = filter(None, (link_url(commit.text) for commit in copies))
    numbers = frozenset(filter(None, map(context.number_of(view), urls))) - view.pulls.keys()
    names = {name for commit in copies for name in repo.history.remote_branches_with(commit.sha)}
    if tracked := heads.upstream(repo, repo.current_branch(), found.target.transport.name):
        names.add(tracked)
    names = {n for n in names if not Slot.of(n)} - {view.trunk, view.project.default_branch}
    shas = frozenset(commit.sha for commit in copies if not link_url(commit.text)) - own
    query = Query(pulls=frozenset(numbers), commits=shas, open_heads=frozenset(names))
    return query if query != Query() else None
