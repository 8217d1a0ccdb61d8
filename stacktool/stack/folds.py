"""The line by which a description says that its code was reviewed in another pull request.

That one was folded into this one, or this one was split off it. A request for changes there still
holds this one back. After a fold, so do its open conversations, since it has been closed. The line
is on the forge, so every clone and the bot see it. Like the stack table, it is no part of the
description that goes into a commit.
"""

from collections.abc import Iterable

from stacktool.stack import markdown
from stacktool.values import Value

FOLD_LINE = (
    r"(?m)^[^\n<]{0,200}<!-- stacktool:folded ([0-9]{1,9}) ([0-9a-f]{0,64}|split) ?-->[ \t]*$"
)
SPLIT = "split"


class Fold(Value, frozen=True):
    """The record that a pull request, or a part of it, went into the one that has this line."""

    number: int
    """The pull request that the code came from."""
    before: str
    """The receiving pull request's head before the fold, empty if it had none, or else `SPLIT`."""

    @property
    def is_split(self) -> bool:
        """Whether only a part was taken, and the other pull request goes on with the rest."""
        return self.before == SPLIT

    @property
    def line(self) -> str:
        """The line that stands for the fold in a description."""
        words = (
            f"This was split off #{self.number}, whose requests for changes apply here too."
            if self.is_split
            else f"#{self.number} was folded into this pull request, and its review goes on here."
        )
        return f"{words} <!-- stacktool:folded {self.number} {self.before} -->"


def folds_in(body: str) -> list[Fold]:
    """Return the folds that a pull request's body records."""
    lines = markdown.find(FOLD_LINE, body) if "stacktool:folded" in body else ()
    return [Fold(int(line[1]), line[2]) for line in lines]


def without_folds(body: str) -> str:
    """Return a pull request's body without its fold lines."""
    return markdown.sub(FOLD_LINE, "", body) if "stacktool:folded" in body else body


def with_folds(body: str, folds: Iterable[Fold]) -> str:
    """Return `body` with a line at its end for each of `folds` that it does not record yet."""
    present = {fold.number for fold in folds_in(body)}
    lines = {fold.number: fold.line for fold in folds if fold.number not in present}
    return "\n\n".join(filter(None, [body.rstrip(), *lines.values()])) if lines else body
