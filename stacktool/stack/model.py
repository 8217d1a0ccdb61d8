"""A stack as the forge has it: what `land`, `status`, `checkout` and the bot work from."""

from collections.abc import Collection, Iterable, Mapping

from stacktool.stack.commits import Commit, Identity
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import Record, Revision
from stacktool.stack.slots import Layout, Slot, spare_slot
from stacktool.stack.table import read_rows, waits_for_another
from stacktool.values import Value, replace


class Submitted(Value, frozen=True):
    pull: PullRequest
    head: str
    """The pinned revision: the branch's tip, which the pull request may not show yet."""
    base: str
    """The patch is the diff from here to `head`."""
    below: int | None
    layout: Layout
    author: Identity
    record: Record | None = None
    """What the head's own history says, if stacktool wrote any of it."""
    orig: Commit | None = None
    landed: str | None = None
    """The commit that brought it to trunk."""
    base_problem: str | None = None
    """Why `base` cannot be trusted, as a sentence. Such a change never lands."""
    base_is_on_trunk: bool = False
    revisions: tuple[Revision, ...] = ()
    """Oldest first. Empty once the head itself is on trunk."""

    @property
    def number(self) -> int:
        return self.pull.number

    @property
    def slot(self) -> Slot | None:
        return slot_of(self.pull)

    @property
    def is_stacked_in_fork(self) -> bool:
        return bool(self.pull.fork and Slot.of(self.pull.head, "head"))

    @property
    def is_cumulative(self) -> bool:
        """Whether its pull request also shows the changes below, as one from a fork has to."""
        targets_trunk = bool(self.record and self.pull.base == self.record.trunk)
        return self.is_stacked_in_fork and targets_trunk and self.below is not None

    @property
    def has_just_become_bottom(self) -> bool:
        """In a fork's stack, a merge commit has put its very base on trunk, and its table lags."""
        is_bottom = self.is_stacked_in_fork and self.below is None
        return is_bottom and waits_for_another(self.pull.body, self.number)

    @property
    def patch(self) -> tuple[str, str]:
        return self.base, self.head

    @property
    def label(self) -> str:
        return f"#{self.number} {self.pull.title}"


def slot_of(pull: PullRequest) -> Slot | None:
    """None for an ordinary pull request, and for one whose branches live in a fork."""
    return None if pull.fork else Slot.of(pull.head, "head")


def parking_for(pull: PullRequest, prefix: str) -> str:
    """Where it waits while its base is unsafe."""
    return (slot_of(pull) or spare_slot(prefix, pull.number)).parked


# Which of the known changes make up one stack: those below its top, and those that stand on it.


def connected(
    known: Mapping[int, Submitted], roots: Iterable[int], elsewhere: Collection[int]
) -> set[int]:
    """The roots, and all that bases and tables tie to them. The rest are bystanders.

    Those that are headed `elsewhere` count only as roots, or as what another stands on.
    """
    found = [number for number in roots if number in known]
    for number in found:
        change = known[number]
        rows = read_rows(change.pull.body) if Slot.of(change.pull.head) else []
        above = (other.number for other in known.values() if other.below == number)
        near = {*above, *(row.number for row in rows), *_recorded_below(known, change)}
        tied = near.difference(elsewhere) | {change.below}
        found += [other for other in known if other in tied and other not in found]
    return set(found)


def _recorded_below(known: Mapping[int, Submitted], change: Submitted) -> list[int]:
    """What it has stood on. An ordinary pull request that has landed is in no table."""
    heads = {revision.record.below for revision in change.revisions if revision.record}
    return [other.number for other in known.values() if other.pull.head in heads]


def path_to(known: dict[int, Submitted], number: int) -> list[int]:
    """From the bottom up to `number`. A circle is cut at a change, which then cannot land."""
    path = [number]
    while below := known[path[0]].below:
        if below in path:
            base_problem = f"It is stacked on #{below}, which is stacked on it in turn."
            known[path[0]] = replace(known[path[0]], below=None, base_problem=base_problem)
        else:
            path.insert(0, below)
    return [n for at, n in enumerate(path) if not _was_left_behind(known, n, path[at + 1 :])]


def _was_left_behind(known: Mapping[int, Submitted], number: int, higher: Iterable[int]) -> bool:
    """A closed change blocks those above it, but not once one of them has landed all the same."""
    change = known[number]
    return not (change.pull.is_open or change.landed) and any(known[n].landed for n in higher)


def open_above(known: Mapping[int, Submitted], path: list[int]) -> list[int]:
    reached = [*path, *(n for n, change in known.items() if change.landed and n not in path)]
    start = len(reached)
    for number in reached:
        reached += [
            change.number
            for change in sorted(known.values(), key=lambda change: change.number)
            if change.below == number and change.pull.is_open and change.number not in reached
        ]
    return reached[start:]


class Doubt(Value, frozen=True):
    """`pull` targets the head of `lower`, and nothing says that this branch is a trunk."""

    pull: PullRequest
    lower: PullRequest


class Drift(Value, frozen=True):
    same_patch: bool
    """The local patch is the head's, perhaps on another base."""
    edited: bool
    """The local patch is neither the head's nor the one last submitted from here."""
    foreign: tuple[Commit, ...]
    """Revisions whose edits the local commit lacks."""
    source: Revision | None
    """The newest revision that the local commit is known to have grown from."""
