"""What `status` can still say when the server does not answer."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from stacktool.commands.status.result import ChangeStatus, Local, StackReport, StatusResult
from stacktool.errors import StacktoolError
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.read.offline import offline_trunk
from stacktool.read.trunk_candidates import known_trunks, usual_trunk
from stacktool.stack.commits import Commit
from stacktool.stack.links import link_url
from stacktool.stack.model import Change, Stack
from stacktool.stack.rewrites import Position, branch_name
from stacktool.values import replace
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import read_settings


def offline_status(directory: Path, *, every: bool) -> StatusResult | None:
    """Return the status of the current branch, or of `every` one, from the clone alone.

    Return None if there is no stack, or if the clone cannot be read either.
    """
    with suppress(StacktoolError), closing(Repository(directory, Silent())) as repo:
        memory, here = Memory(repo.state_dir, ""), heads.place(repo)
        own = here.branch or "HEAD"
        tips = {own: here.commit, **(repo.branches() if every else {})}
        stacks = read_branches(repo, memory, tips, own=own).stacks
        shown = [_report(repo, memory, here, ref, s) for ref, s in stacks.items() if s.local]
        return StatusResult.of(shown) if shown else None
    return None


def trunk_of(
    repo: Repository, memory: Memory, commits: Sequence[Commit], branch: str | None
) -> str:
    """Return the name of the likeliest trunk of these commits, without asking the forge."""
    urls = filter(None, (link_url(commit.text) for commit in commits))
    seen = next(filter(None, (memory.pull_at(url).trunk for url in urls)), None)
    if seen or not commits:
        return seen or usual_trunk(repo, memory) or "trunk"
    return offline_trunk(repo, memory, Position(branch, commits[-1].sha)) or "trunk"


def _report(
    repo: Repository, memory: Memory, here: Position, ref: str, stack: Stack
) -> StackReport:
    """Report on the stack of the branch `ref`, with no reviews, checks or next step."""
    trunk = trunk_of(repo, memory, stack.commits, ref if ref != "HEAD" else None)
    remote = read_settings(repo.config).remote
    refs = [f"refs/remotes/{remote}/{trunk}", *known_trunks(repo, memory)]
    behind = repo.history.between([stack.merge_base], [next(filter(None, map(repo.resolve, refs)))])
    tree = replace(stack, branch=branch_name(ref) if ref != "HEAD" else None).line_of_commits
    return StackReport(trunk, len(behind), tree.with_nodes(_change(c, here) for c in tree.nodes))


def _change(change: Change, here: Position) -> ChangeStatus:
    """Return what a commit's trailers alone say about its change."""
    commit, link = change.commit, change.link
    is_here = commit.sha == here.at
    if not link.number:
        return ChangeStatus(commit.title, "unsubmitted", "new", commit.sha, is_here=is_here)
    local: Local = "in-step" if link.source == commit.tree else "edited-here"
    return ChangeStatus(
        commit.title,
        "unknown",
        local,
        commit.sha,
        link.number,
        link_url(commit.text),
        is_here=is_here,
    )
