"""The line by which a description says that another pull request was folded into this one.

That pull request is closed, but its request for changes and its open conversations still hold this
one back. The line is on the forge, so every clone and the bot see it. Like the stack table, it is
no part of the description that goes into a commit.
"""

from collections.abc import Iterable

from stacktool.stack import markdown
from stacktool.values import Value

FOLD_LINE = r"(?m)^[^\n<]{0,200}<!-- stacktool:folded ([0-9]{1,9}) ([0-9a-f]{0,64}) ?-->[ \t]*$"


class Fold(Value, frozen=True):
    """The record that a pull request was folded into the one whose description has this line."""

    number: int
    """The pull request that was folded in."""
    before: str
    """The surviving pull request's head before the fold. Empty if it had none yet."""

    @property
    def line(self) -> str:
        """The line that stands for the fold in a description."""
        words = f"#{self.number} was folded into this pull request, and its review goes on here."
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
