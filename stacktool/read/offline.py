"""The local stack from the clone alone, for the commands that need no token and no network."""

from collections.abc import Iterable, Sequence
from shlex import quote

from stacktool.errors import Refused, UsageError
from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.stack.commits import Commit
from stacktool.stack.links import PULL_URL, NumberOf, read_links, read_source
from stacktool.stack.model import MAX_CHANGES, Change, Stack
from stacktool.stack.rewrites import Position, check_straight
from stacktool.stack.slots import Slot
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import read_settings


def number_in(url: str) -> int | None:
    """Without the forge, any pull request's URL is taken to be one of this repository."""
    match = PULL_URL.fullmatch(url)
    return int(match[2]) if match else None


def numbers_in(changes: Sequence[Change]) -> list[int]:
    """Top first."""
    return [number for change in reversed(changes) for number in change.link.numbers]


def known_trunks(repo: Repository, memory: Memory) -> list[str]:
    """Offline: the tracking ref of every branch that this clone has seen as a trunk.

    The usual one comes first.
    """
    settings = read_settings(repo.config)
    names = filter(None, dict.fromkeys([settings.trunk, "HEAD", *sorted(memory.trunks())]))
    return [f"refs/remotes/{settings.remote}/{name}" for name in names]


def read_commits(repo: Repository, top: str, trunks: Iterable[str], number_of: NumberOf) -> Stack:
    """The local half alone: what `top` has and none of `trunks`."""
    shas = repo.history.between(trunks, [top])
    commits = [repo.objects.commit(sha) for sha in shas[-MAX_CHANGES:]]
    changes = tuple(map(Change, commits, read_links(commits, number_of)))
    return Stack(changes, tip=top, cut_off=len(shas) - len(changes))


def never_on_trunk(repo: Repository, memory: Memory, stack: Stack) -> list[Change]:
    """The stack less what a force-push has taken off trunk, as far as the reflogs tell."""
    former = [tip for ref in known_trunks(repo, memory) for tip in repo.history.former_tips(ref)]
    own = repo.history.between(former, [stack.commits[-1].sha])
    return [change for change in stack.local if change.commit.sha in own]


def read_offline_stack(repo: Repository, memory: Memory, start: Position) -> Stack:
    """The commits that none of the trunks known to this clone has, bottom first."""
    settings = read_settings(repo.config)
    prefix = f"refs/remotes/{settings.remote}/"
    trunks = heads.existing(repo, known_trunks(repo, memory))
    tracked = None if settings.trunk else heads.upstream(repo, start.branch, settings.remote)
    if not trunks and not (tracked and (trunks := heads.existing(repo, [prefix + tracked]))):
        raise UsageError(
            f"this clone does not know which branch of {settings.remote} is trunk",
            hint=f"Run `git fetch {quote(settings.remote)}` and "
            "`git config stacktool.trunk BRANCH`.",
        )
    stack = read_commits(repo, start.commit, trunks, number_in)
    skipped = published(repo, stack.commits, tracked and prefix + tracked)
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


def published(repo: Repository, commits: Sequence[Commit], upstream: str | None) -> int:
    """How many at the bottom were never submitted and are on the branch's upstream.

    That upstream may be a trunk that nothing else has told us about.
    """
    if not commits or not upstream or Slot.of(upstream) or read_source(commits[0].message):
        return 0
    tips = heads.existing(repo, [upstream])
    own = set(repo.history.between(tips, [commits[-1].sha])) if tips else {commits[0].sha}
    mine = (at for at, c in enumerate(commits) if c.sha in own or read_source(c.message))
    return next(mine, len(commits))
