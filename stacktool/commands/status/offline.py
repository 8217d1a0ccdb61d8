"""What `status` can say without the server: under `--offline`, and when that does not answer."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from stacktool.commands.status.last_seen import Sighting, read_sightings
from stacktool.commands.status.result import ChangeStatus, Local, StackReport, StatusResult
from stacktool.errors import StacktoolError
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.read.offline import offline_trunks
from stacktool.read.trunk_candidates import known_trunks
from stacktool.stack.links import link_url, read_source
from stacktool.stack.model import Change, Stack
from stacktool.stack.rewrites import Position, branch_name
from stacktool.values import replace
from stacktool.workspace.memory import Memory
from stacktool.workspace.pending import stack_top
from stacktool.workspace.settings import read_settings


def last_status(directory: Path, *, every: bool) -> StatusResult:
    """Return the local stacks, with the reviews and checks that `status` last saw on the server."""
    with closing(Repository(directory, Silent())) as repo:
        return _status(repo, read_sightings(repo), every=every)


def offline_status(directory: Path, *, every: bool) -> StatusResult | None:
    """Return the local stacks as their commits alone describe them, for when the server fails.

    Return None if there is no stack, or if the clone cannot be read either.
    """
    with suppress(StacktoolError), closing(Repository(directory, Silent())) as repo:
        return found if (found := _status(repo, {}, every=every)).stacks else None
    return None


def _status(repo: Repository, seen: Mapping[str, Sighting], *, every: bool) -> StatusResult:
    """Return the stack of the current branch, or of `every` one, with what is `seen` of each."""
    if not (top := stack_top(repo)):
        return StatusResult.of([])
    memory, here = Memory(repo.state_dir, ""), heads.place(repo)
    own = here.branch or "HEAD"
    tips = {own: top, **(repo.branches() if every else {})}
    found = read_branches(repo, memory, tips, own=own).stacks
    stacks = {None if ref == "HEAD" else ref: one for ref, one in found.items() if one.local}
    places = [(Position(ref, one.tip or ""), one.commits) for ref, one in stacks.items()]
    trunks = [name or "trunk" for name in offline_trunks(repo, memory, places)]
    behind = _behind(repo, memory, [*zip(trunks, stacks.values(), strict=True)])
    reports = []
    for (ref, stack), trunk in zip(stacks.items(), trunks, strict=True):
        tree = replace(stack, branch=branch_name(ref)).line_of_commits
        changes = (_as_last_seen(repo, _change(change, here), seen) for change in tree.nodes)
        reports.append(
            StackReport(trunk, behind[trunk][stack.merge_base], tree.with_nodes(changes))
        )
    return StatusResult.of(reports)


def _behind(
    repo: Repository, memory: Memory, stacks: Sequence[tuple[str, Stack]]
) -> dict[str, dict[str, int]]:
    """Return how many commits each trunk has gained, by its name and by its stacks' merge bases."""
    remote, found = read_settings(repo.config).remote, {}
    for trunk in {trunk for trunk, _ in stacks}:
        tip = heads.existing(repo, [f"refs/remotes/{remote}/{trunk}", *known_trunks(repo, memory)])[
            0
        ]
        found[trunk] = repo.history.behind(
            tip, (s.merge_base for name, s in stacks if name == trunk)
        )
    return found


def _as_last_seen(
    repo: Repository, change: ChangeStatus, seen: Mapping[str, Sighting]
) -> ChangeStatus:
    """Return `change` with its last known state, unless it has been submitted anew since then."""
    last = seen.get(change.url or "")
    if not (last and change.commit):
        return change
    if read_source(repo.objects.commit(change.commit).message) != last.source:
        return change
    return replace(
        last.change,
        commit=change.commit,
        local=last.change.local if change.commit == last.change.commit else change.local,
        is_here=change.is_here,
        branches=change.branches,
        seen_at=datetime.fromtimestamp(last.at, UTC).isoformat(timespec="seconds"),
    )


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
