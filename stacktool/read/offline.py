"""The local stack from the clone alone, for the commands that need no token and no network."""

from collections.abc import Iterable, Sequence
from shlex import quote

from stacktool.errors import Refused, UsageError
from stacktool.forge.urls import split_pull_url
from stacktool.git import heads
from stacktool.git.reflogs import former_tips
from stacktool.git.repository import Repository
from stacktool.read.trunk_candidates import RemoteBranches, known_trunks
from stacktool.stack.commits import Commit
from stacktool.stack.limits import MAX_CHANGES
from stacktool.stack.links import NumberOf, link_url, read_links, read_source
from stacktool.stack.model import Change, Stack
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
    former = former_tips(repo, *known_trunks(repo, memory))
    own = repo.history.between(former, [stack.commits[-1].sha])
    return [change for change in stack.local if change.commit.sha in own]


def read_offline_stack(repo: Repository, memory: Memory, start: Position) -> Stack:
    """Return the stack at `start` for an edit: the commits that no trunk known to the clone has.

    Refuse if there are none, too many, or a merge among them.
    """
    settings = read_settings(repo.config)
    remote = RemoteBranches(repo, memory)
    branches, [found] = remote.tips, remote.candidates([start])
    # Without the server a branch in doubt counts as a trunk, so that its commits stay as they are.
    unsure = [branches[one.name] for one in found if one.role != "topic"]
    tracked = None if settings.trunk else heads.upstream(repo, start.branch, settings.remote)
    pushed = [branches[tracked]] if tracked and tracked in branches else []
    trunks = remote.trunk_tips or pushed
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


def offline_trunks(
    repo: Repository, memory: Memory, stacks: Sequence[tuple[Position, Sequence[Commit]]]
) -> list[str | None]:
    """Return the name of the likeliest trunk of each branch with these commits, without the forge.

    The highest of their pull requests that this clone has seen decides. None if it knows no trunk.
    """

    def seen(commits: Sequence[Commit]) -> str | None:
        """Return the trunk that the clone last saw for a pull request of these commits."""
        urls = filter(None, (link_url(commit.text) for commit in reversed(commits)))
        return next(filter(None, (memory.pull_at(url).trunk for url in urls)), None)

    names = [seen(commits) for _, commits in stacks]
    if all(names):
        return names
    unseen = {at: here for at, (here, _) in enumerate(stacks) if here.commit and not names[at]}
    remote, is_configured = RemoteBranches(repo, memory), bool(read_settings(repo.config).trunk)
    for at, candidates in zip(unseen, remote.candidates([*unseen.values()]), strict=True):
        names[at] = weigh(candidates, is_configured=is_configured).trunk
    return [name or remote.usual for name in names]
