"""What the clone alone knows about trunks: which there are, and which a branch was cut from."""

from collections.abc import Iterator, Mapping, Sequence

from stacktool.git import heads
from stacktool.git.repository import Repository
from stacktool.stack.links import read_source
from stacktool.stack.rewrites import Position, branch_name
from stacktool.stack.slots import Slot
from stacktool.stack.trunk_evidence import Candidate, is_named_like_a_trunk
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import read_settings

_MAX_CANDIDATES = 20
_MERGE_QUEUES = ("stacktool/", "gh-readonly-queue/")


def known_trunks(repo: Repository, memory: Memory) -> list[str]:
    """Return the tracking refs of the branches seen as trunks so far, the usual one first."""
    settings = read_settings(repo.config)
    names = filter(None, dict.fromkeys([settings.trunk, "HEAD", *sorted(memory.trunks())]))
    return [f"refs/remotes/{settings.remote}/{name}" for name in names]


def trunk_tips(repo: Repository, memory: Memory) -> list[str]:
    """Return the tips of the known trunks, and then of the remote branches named like a trunk."""
    named = (tip for name, tip in remote_branches(repo).items() if is_named_like_a_trunk(name))
    return list(dict.fromkeys([*heads.existing(repo, known_trunks(repo, memory)), *named]))


def remote_branches(repo: Repository) -> dict[str, str]:
    """Return the tips of the remote's ordinary branches by name, as they were last fetched."""
    prefix = f"{read_settings(repo.config).remote}/"
    tips = repo.history.remote_tips().items()
    return {
        name: tip
        for name, tip in (
            (ref.removeprefix(prefix), tip) for ref, tip in tips if ref.startswith(prefix)
        )
        if not (name == "HEAD" or Slot.of(name) or name.startswith(_MERGE_QUEUES))
    }


def usual_trunk(repo: Repository, memory: Memory) -> str | None:
    """Return the name of the configured trunk, or else of the default branch, if it is known."""
    settings = read_settings(repo.config)
    return settings.trunk or memory.seen.default_branch or heads.remote_head(repo, settings.remote)


def find_candidates(repo: Repository, memory: Memory, here: Position) -> list[Candidate]:
    """Return the remote branches besides the usual trunk that `here` may have been cut from.

    The likeliest comes first. A branch that was plainly cut from the usual trunk has none.
    """
    tips, usual = remote_branches(repo), usual_trunk(repo, memory)
    usual_tip = tips.pop(usual or "", None)
    if not tips:
        return []
    remote, local = read_settings(repo.config).remote, branch_name(here.branch)
    upstream = heads.upstream(repo, here.branch, remote)
    start = heads.created_from(repo, here.branch, remote) if here.branch and not upstream else None
    above = repo.history.between([usual_tip], [here.commit]) if usual_tip else []
    held = _commits_held(repo, f"refs/remotes/{remote}/{usual}", above, tips)
    email = repo.config.get("user.email", "").casefold()

    def candidate(name: str) -> Candidate:
        """Gather what the clone knows for and against the remote branch `name` being the trunk."""
        own = held.get(name, ())
        authors = (repo.objects.commit(sha).author.email.casefold() for sha in own)
        lacked = repo.history.between([tips[name]], [here.commit]) if usual_tip else []
        return Candidate(
            name,
            held=len(own),
            is_upstream=name == upstream,
            is_namesake=name == local or (name == upstream and name.endswith(f"/{local}")),
            is_start=name == start,
            is_own=(bool(own) and all(author == email for author in authors))
            or heads.was_created_by_push(repo, f"refs/remotes/{remote}/{name}"),
            is_left=not set(above).issuperset(lacked),
            is_trunk=is_named_like_a_trunk(name),
        )

    pointed = [name for name in dict.fromkeys([upstream, local, start]) if name and name in tips]
    holders = sorted(
        held.keys() - pointed, key=lambda n: (not is_named_like_a_trunk(n), -len(held[n]), n)
    )
    return [candidate(name) for name in [*pointed, *holders][:_MAX_CANDIDATES]]


def _commits_held(
    repo: Repository, usual: str, above: Sequence[str], tips: Mapping[str, str]
) -> dict[str, list[str]]:
    """Return, for each remote branch, those commits of `above` that are on its first-parent line.

    `above` are the local commits that the usual trunk lacks. A branch that has merged them is not
    one that they were cut from. Nor is one that only shares submitted changes with them, or commits
    that a force-push took off the usual trunk.
    """
    if not above or read_source(repo.objects.commit(above[0]).message):
        return {}
    names = tips.keys() & repo.history.remote_branches_with(above[0])
    if not names:
        return {}
    parents = repo.history.parents(repo.history.former_tips(usual), (tips[n] for n in names))

    def line(sha: str) -> Iterator[str]:
        """Yield `sha` and its first parents, down to where the usual trunk once was."""
        while sha in parents:
            yield sha
            sha = next(iter(parents[sha]), "")

    wanted = set(above)
    found = {name: [sha for sha in line(tips[name]) if sha in wanted] for name in names}
    return {name: shas for name, shas in found.items() if shas}
