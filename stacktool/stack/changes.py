"""A stack as the forge has it: what `land`, `status`, `checkout` and the bot work from."""

from stacktool.stack.commits import Commit, Identity
from stacktool.stack.pulls import PullRequest
from stacktool.stack.records import Record
from stacktool.stack.revisions import Revision
from stacktool.stack.slots import Layout, Slot, spare_slot
from stacktool.stack.table import waits_for_another
from stacktool.values import Value


class Change(Value, frozen=True):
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
    flaw: str | None = None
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
