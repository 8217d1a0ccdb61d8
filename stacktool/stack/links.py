"""The trailers that tie a local commit to its pull request."""

import re
from collections.abc import Callable, Sequence

from stacktool.stack import trailers
from stacktool.stack.commits import Commit
from stacktool.values import Value

PULL_KEYS = frozenset({"pull-request", "pull request resolved", "pull-request-resolved"})
SOURCE_KEY = "ghstack-source-id"
UNLINKED_KEY = "Stack-Unlinked"
CHANGE_KEY = "Stack-Change-Id"
_OWN_KEYS = PULL_KEYS | {SOURCE_KEY, "ghstack-comment-id", UNLINKED_KEY.lower(), CHANGE_KEY.lower()}

NumberOf = Callable[[str], int | None]
"""The number in a URL, if that names a pull request of this repository."""


class Link(Value, frozen=True):
    numbers: tuple[int, ...] = ()
    """More than one is the mark of a squash."""
    source: str | None = None
    """The tree last submitted."""
    unlinked: str | None = None
    """Set by `unlink`, so that the commit does not adopt its old slot again."""

    @property
    def number(self) -> int | None:
        return self.numbers[0] if self.numbers else None


def read_link(message: str, number_of: NumberOf) -> Link:
    pairs = [
        (pair[0].lower(), pair[1])
        for line in message.split("\n")[1:]
        if (pair := trailers.parse_line(line))
    ]
    numbers = [number_of(value) for key, value in pairs if key in PULL_KEYS]
    first = dict(reversed(pairs))
    return Link(
        numbers=tuple(dict.fromkeys(number for number in numbers if number is not None)),
        source=first.get(SOURCE_KEY),
        unlinked=first.get(UNLINKED_KEY.lower()),
    )


def read_source(message: str) -> str | None:
    return read_link(message, lambda url: None).source


def link_url(message: str) -> str | None:
    """The first pull request that a message names, of whatever repository."""
    pairs = filter(None, map(trailers.parse_line, message.split("\n")[1:]))
    urls = (value for key, value in pairs if key.lower() in PULL_KEYS)
    return next((url for url in urls if re.fullmatch(r"https?://\S+", url)), None)


def with_link(message: str, url: str, tree: str, number_of: NumberOf) -> str:
    """Say that `tree` was submitted to the pull request at `url`."""
    link = read_link(message, number_of)

    def edit(key: str, value: str) -> str | None:
        if key.lower() == UNLINKED_KEY.lower():
            return None
        return tree if key.lower() == SOURCE_KEY else value

    missing = [] if link.source is not None else [(SOURCE_KEY, tree)]
    if not link.numbers:
        missing.append(("Pull-Request", url))
    return trailers.append(trailers.rewrite(message, edit), missing)


def without_link(message: str) -> str:
    """Drop stacktool's and ghstack's trailers. Prose that happens to use a key stays."""

    def edit(key: str, value: str) -> str | None:
        is_prose = key.lower() in PULL_KEYS and not re.fullmatch(r"https?://\S+", value)
        return None if key.lower() in _OWN_KEYS and not is_prose else value

    return trailers.rewrite(message, edit)


def own_trailers(message: str) -> list[tuple[str, str]]:
    """Those that `without_link` drops."""
    kept = set(without_link(message).split("\n"))
    lines = (line for line in message.split("\n") if line not in kept)
    return [pair for line in lines if (pair := trailers.parse_line(line))]


def unlinked(message: str, mark: str) -> str:
    """A new identity. `mark` tells it from every identity that the commit had before."""
    return trailers.append(without_link(message), [(UNLINKED_KEY, mark)])


def with_change_id(message: str, change: str) -> str:
    """Say which change of Jujutsu's has the pull request, since `jj split` copies the trailers."""
    bare = trailers.rewrite(message, lambda key, value: None if key == CHANGE_KEY else value)
    is_said = (CHANGE_KEY, change) in trailers.read(message)
    return message if is_said else trailers.append(bare, [(CHANGE_KEY, change)])


def read_links(commits: Sequence[Commit], number_of: NumberOf) -> list[Link]:
    """Of the halves that `jj split` leaves, only the one with the recorded change id is linked."""
    links = [read_link(commit.text, number_of) for commit in commits]
    keeps = [
        (change := dict(commit.headers).get("change-id"))
        and f"{CHANGE_KEY}: {change}" in commit.text
        for commit in commits
    ]
    kept = {link.number for link, is_kept in zip(links, keeps, strict=True) if is_kept} - {None}
    return [
        Link() if link.number in kept and not is_kept else link
        for link, is_kept in zip(links, keeps, strict=True)
    ]
