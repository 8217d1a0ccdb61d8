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
SPLIT_KEY = "Stack-Split-From"
_UNTIL_SUBMITTED = frozenset({UNLINKED_KEY.lower(), SPLIT_KEY.lower()})
_OWN_KEYS = PULL_KEYS | _UNTIL_SUBMITTED | {SOURCE_KEY, "ghstack-comment-id", CHANGE_KEY.lower()}

NumberOf = Callable[[str], int | None]
"""A function that returns the number in a URL, if that is of a pull request of this repository."""


class Link(Value, frozen=True):
    """What a commit's trailers say about its pull request."""

    numbers: tuple[int, ...] = ()
    """The pull requests that the commit names. A squash can leave more than one."""
    source: str | None = None
    """The id of the tree that was last submitted."""
    unlinked: str | None = None
    """Set by `unlink`, so that the commit does not adopt its old slot again."""
    split_from: int | None = None
    """The pull request that the commit was split off, until it has one of its own."""

    @property
    def number(self) -> int | None:
        """The first pull request that the commit names, if it names any."""
        return self.numbers[0] if self.numbers else None


def read_link(message: str, number_of: NumberOf) -> Link:
    """Return what the trailers anywhere in a message say about the commit's pull request."""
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
        split_from=number_of(url) if (url := first.get(SPLIT_KEY.lower())) else None,
    )


def read_source(message: str) -> str | None:
    """Return the tree that a message's `ghstack-source-id` says was last submitted.

    None without that trailer.
    """
    return read_link(message, lambda url: None).source


def link_url(message: str) -> str | None:
    """Return the URL of the first pull request that a message names, in whatever repository.

    None if it names none.
    """
    pairs = filter(None, map(trailers.parse_line, message.split("\n")[1:]))
    urls = (value for key, value in pairs if key.lower() in PULL_KEYS)
    return next((url for url in urls if re.fullmatch(r"https?://\S+", url)), None)


def with_link(message: str, url: str, tree: str, number_of: NumberOf) -> str:
    """Return `message` with trailers that say `tree` was submitted to the pull request at `url`."""
    link = read_link(message, number_of)

    def edit(key: str, value: str) -> str | None:
        """Drop the marks of `unlink` and `split`, and set the source to `tree`."""
        if key.lower() in _UNTIL_SUBMITTED:
            return None
        return tree if key.lower() == SOURCE_KEY else value

    missing = [] if link.source is not None else [(SOURCE_KEY, tree)]
    if not link.numbers:
        missing.append(("Pull-Request", url))
    return trailers.append(trailers.rewrite(message, edit), missing)


def without_link(message: str) -> str:
    """Return `message` without our trailers and ghstack's. Prose that starts like one stays."""

    def edit(key: str, value: str) -> str | None:
        """Return None for a trailer to drop, and otherwise its value."""
        is_prose = key.lower() in PULL_KEYS and not re.fullmatch(r"https?://\S+", value)
        return None if key.lower() in _OWN_KEYS and not is_prose else value

    return trailers.rewrite(message, edit)


def own_trailers(message: str) -> list[tuple[str, str]]:
    """Return the trailers of stacktool and ghstack in a message, which `without_link` drops."""
    kept = set(without_link(message).split("\n"))
    lines = (line for line in message.split("\n") if line not in kept)
    return [pair for line in lines if (pair := trailers.parse_line(line))]


def unlinked(message: str, mark: str) -> str:
    """Return `message` without its link, and with a `mark` that keeps it from its old slots."""
    return trailers.append(without_link(message), [(UNLINKED_KEY, mark)])


def split_off(message: str, whole: str) -> str:
    """Return `message` for a part of the commit whose message is `whole`, naming its pull request.

    If that commit is itself such a part, and not submitted yet, the new one names the same.
    """
    url = link_url(whole) or dict(own_trailers(whole)).get(SPLIT_KEY)
    return trailers.append(message, [(SPLIT_KEY, url)] if url else [])


def with_change_id(message: str, change: str) -> str:
    """Return `message` with a trailer that names the Jujutsu change which has the pull request.

    `jj split` copies all trailers to both halves, and this tells them apart.
    """
    bare = trailers.rewrite(message, lambda key, value: None if key == CHANGE_KEY else value)
    is_said = (CHANGE_KEY, change) in trailers.read(message)
    return message if is_said else trailers.append(bare, [(CHANGE_KEY, change)])


def read_links(commits: Sequence[Commit], number_of: NumberOf) -> list[Link]:
    """Return each commit's link. Of the halves of a `jj split`, only the recorded one has one."""
    links = [read_link(commit.text, number_of) for commit in commits]
    keeps = [
        (change := dict(commit.headers).get("change-id"))
        and f"{CHANGE_KEY}: {change}" in commit.text
        for commit in commits
    ]
    kept = {link.number for link, is_kept in zip(links, keeps, strict=True) if is_kept} - {None}
    return [
        Link(split_from=link.number) if link.number in kept and not is_kept else link
        for link, is_kept in zip(links, keeps, strict=True)
    ]
