"""The local stack from the clone alone, for the commands that need no token and no network."""

from collections.abc import Iterable, Sequence
from shlex import quote

from stacktool.errors import Refused, UsageError
from stacktool.forge.urls import split_pull_url
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.read.trunk_candidates import (
    find_candidates,
    known_trunks,
    remote_branches,
    trunk_tips,
    usual_trunk,
)
from stacktool.stack.commits import Commit
from stacktool.stack.links import NumberOf, read_links, read_source
from stacktool.stack.model import MAX_CHANGES, Change, Stack
from stacktool.stack.rewrites import Position, check_straight
from stacktool.stack.trunk_evidence import weigh
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import read_settings


def number_in(url: str) -> int | None:
    """Return the number in a pull request's URL, without asking which repository that is of.

    None for any other URL.
    """
    found = split_pull_url(url)
    return found.number if found else None


def numbers_in(changes: Sequence[Change]) -> list[int]:
    """Return the pull requests that the trailers of these changes name, top first."""
    return [number for change in reversed(changes) for number in change.link.numbers]


def read_commits(repo: Repository, top: str, trunks: Iterable[str], number_of: NumberOf) -> Stack:
    """Return an offline stack of the commits that `top` has and none of `trunks` has."""
    shas = repo.history.between(trunks, [top])
    commits = [repo.objects.commit(sha) for sha in shas[-MAX_CHANGES:]]
    changes = tuple(map(Change, commits, read_links(commits, number_of)))
    return Stack(changes, tip=top, cut_off=len(shas) - len(changes))


def never_on_trunk(repo: Repository, memory: Memory, stack: Stack) -> list[Change]:
    """Return the stack's changes, less those that the reflogs show to have once been on trunk."""
    former = [tip for ref in known_trunks(repo, memory) for tip in repo.history.former_tips(ref)]
    own = repo.history.between(former, [stack.commits[-1].sha])
    return [change for change in stack.local if change.commit.sha in own]


def read_offline_stack(repo: Repository, memory: Memory, start: Position) -> Stack:
    """Return the stack at `start` for an edit: the commits that no trunk known to the clone has.

    Refuse if there are none, too many, or a merge among them.
    """
    settings = read_settings(repo.config)
    branches, found = remote_branches(repo), find_candidates(repo, memory, start)
    # Without the server a branch in doubt counts as a trunk, so that its commits stay as they are.
    unsure = [branches[one.name] for one in found if one.role != "topic"]
    tracked = None if settings.trunk else heads.upstream(repo, start.branch, settings.remote)
    pushed = [branches[tracked]] if tracked and tracked in branches else []
    trunks = trunk_tips(repo, memory) or pushed
    if not trunks:
        raise UsageError(
            f"this clone does not know which branch of {settings.remote} is trunk",
            hint=f"Run `git fetch {quote(settings.remote)}` and "
            "`git config stacktool.trunk BRANCH`.",
        )
    stack = read_commits(repo, start.commit, trunks, number_in)
    skipped = _count_published(repo, stack.commits, [*unsure, *pushed])
    commits = stack.commits[skipped:]
    if stack.cut_off and not skipped:
        raise Refused(
            f"the stack has more than {MAX_CHANGES} commits",
            hint="If it has another trunk, run `git config stacktool.trunk BRANCH`.",
        )
    check_straight(commits, f"{settings.remote}/{settings.trunk or 'HEAD'}")
    if not commits:
        raise Refused(
            f"there is no stack: {settings.remote} already has every commit",
            hint="Commit your work first. If it is only pushed to a branch of your own, "
            "name the real trunk with `git config stacktool.trunk BRANCH`.",
        )
    return Stack(stack.local[skipped:], tip=start.commit)


def _count_published(repo: Repository, commits: Sequence[Commit], tips: Sequence[str]) -> int:
    """Count the commits at the bottom that were never submitted, and that one of `tips` has."""
    if not commits or not tips:
        return 0
    own = set(repo.history.between(tips, [commits[-1].sha]))
    mine = (at for at, c in enumerate(commits) if c.sha in own or read_source(c.message))
    return next(mine, len(commits))


def offline_trunk(repo: Repository, memory: Memory, here: Position) -> str | None:
    """Return the likeliest trunk of a stack whose pull requests this clone has not seen.

    None if the clone knows of no trunk.
    """
    is_configured = bool(read_settings(repo.config).trunk)
    reading = weigh(find_candidates(repo, memory, here), is_configured=is_configured)
    return reading.trunk or usual_trunk(repo, memory)
