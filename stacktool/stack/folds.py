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
    r"(?m)^[^\n<]{0,200}<!-- stacktool:(folded|split) ([0-9]{1,9}) ([\w.\[\]-]{0,64}) ?-->[ \t]*$"
)


class Fold(Value, frozen=True):
    """The record that a pull request, or a part of it, went into the one that has this line."""

    number: int
    """The pull request that the code came from."""
    before: str = ""
    """After a fold, the surviving pull request's head before it. Empty if it had none yet."""
    objector: str = ""
    """After a split, someone who had requested changes. Their later approval of the other half
    says nothing about this one, so the line has to name them.
    """

    @property
    def line(self) -> str:
        """The line that stands for the fold or the split in a description."""
        if self.objector:
            words = f"This was split off #{self.number}, where {self.objector} requested changes."
            return f"{words} <!-- stacktool:split {self.number} {self.objector} -->"
        words = f"#{self.number} was folded into this pull request, and its review goes on here."
        return f"{words} <!-- stacktool:folded {self.number} {self.before} -->"


def folds_in(body: str) -> list[Fold]:
    """Return the folds and splits that a pull request's body records."""
    lines = (line.groups() for line in markdown.find(FOLD_LINE, body)) if _has_any(body) else ()
    return [
        Fold(int(number), objector=word) if how == "split" else Fold(int(number), before=word)
        for how, number, word in lines
    ]


def without_folds(body: str) -> str:
    """Return a pull request's body without its lines on folds and splits."""
    return markdown.sub(FOLD_LINE, "", body) if _has_any(body) else body


def with_folds(body: str, folds: Iterable[Fold]) -> str:
    """Return `body` with a line at its end for each of `folds` that it does not record yet."""
    lines = {(fold.number, fold.objector): fold.line for fold in folds}
    for fold in folds_in(body):
        lines.pop((fold.number, fold.objector), None)
    return "\n\n".join(filter(None, [body.rstrip(), *lines.values()])) if lines else body


def _has_any(body: str) -> bool:
    """Tell, without parsing its Markdown, whether a body can have one of these lines."""
    return "stacktool:folded" in body or "stacktool:split" in body
