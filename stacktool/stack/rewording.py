"""New words for a commit, from its author or from its pull request."""

from collections.abc import Callable

from stacktool.errors import UsageError
from stacktool.stack import trailers
from stacktool.stack.commits import Commit, Identity
from stacktool.stack.credits import co_author, credits_in, with_credits
from stacktool.stack.descriptions import Text, same_words
from stacktool.stack.links import own_trailers, without_link
from stacktool.stack.revisions import POISON
from stacktool.values import Value

MergeLines = Callable[[str, str, str], str | None]
"""Merges base, ours and theirs, or gives None for a conflict."""


class PulledText(Value, frozen=True):
    text: Text
    last: Text | None
    """What the next submit is to compare both sides with."""
    diverged: bool


def as_message(text: Text) -> str:
    """Turn a title and description into a commit message, with no link or poison line.

    Anyone who can edit a description can write these words, so they get no say in the link.
    """
    words = f"{text.title}\n\n{text.description}".replace("\0", "")
    lines = (line for line in words.split("\n") if line.strip() != POISON)
    return without_link("\n".join(lines)).rstrip() + "\n"


def reworded(commit: Commit, text: Text) -> str:
    """Return a commit's message with new text, keeping its credits and stacktool's trailers."""
    text = Text(text.title, with_credits(text.description, credits_in(commit.text)))
    return trailers.append(as_message(text), own_trailers(commit.text))


def pull_words(last: Text | None, local: Text, web: Text, merge_lines: MergeLines) -> PulledText:
    """Merge a commit's title and description with its pull request's, from the base `last`.

    A side that alone changed wins. Where both changed the same lines, the local text stays.
    """
    title = _merge(last.title if last else None, local.title, web.title, lambda *_: None)
    description = _merge(
        last.description if last else None, local.description, web.description, merge_lines
    )
    given = credits_in(web.description, unless_in=last.description if last else "")
    words = local.description if description is None else description
    text = Text(
        local.title if title is None else title,
        with_credits(words, [*credits_in(local.description), *given]),
    )
    diverged = title is None or description is None
    if diverged and not last:
        return PulledText(text, None, diverged)
    old = last or web
    merged = None if description is None else text.description
    agreed = Text(
        _next_merge_base(title, web.title, old.title),
        _next_merge_base(merged, web.description, old.description),
    )
    return PulledText(text, agreed, diverged)


def _merge(last: str | None, local: str, web: str, merge_lines: MergeLines) -> str | None:
    """Merge the local and the web version of a text, or return None if they conflict."""
    if same_words(local, web) or (last is not None and same_words(web, last)):
        return local
    if last is None:
        return None
    return web if same_words(local, last) else merge_lines(last, local, web)


def _next_merge_base(merged: str | None, web: str, last: str) -> str:
    """Return the base for the next merge of a text: the web's, or `last` after a conflict."""
    if merged is None:
        return last
    return merged if same_words(merged, web) else web


def joined(message: str, other: Commit, author: Identity) -> str:
    """Return `message` with the text, trailers and author's credit of a folded commit."""
    words, block = trailers.split(message)
    theirs, their_block = trailers.split(without_link(other.text))
    credits = (
        [] if other.author.email.lower() == author.email.lower() else [co_author(other.author)]
    )
    known = trailers.read(message)
    pairs = [*filter(None, map(trailers.parse_line, their_block)), *credits]
    whole = "\n\n".join(filter(None, ("".join(lines).strip() for lines in (words, theirs, block))))
    return trailers.append(f"{whole}\n", [p for p in dict.fromkeys(pairs) if p not in known])


def typed_text(message: str) -> Text:
    """Split a message that the user typed into title and description. Raise if it is empty."""
    title, _, description = message.replace("\r\n", "\n").strip().partition("\n")
    if not title:
        raise UsageError("the message is empty", hint="Give it at least a title.")
    return Text(title.strip(), description.strip("\n"))
