"""The names that a clone knows, for the shell to complete. Nothing here asks the server."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from stacktool.errors import StacktoolError
from stacktool.git.repository import Repository
from stacktool.progress import Silent
from stacktool.read.branches import read_branches
from stacktool.review.shown_revisions import ReviewNotes
from stacktool.stack.commits import readable, short
from stacktool.stack.plain import printable
from stacktool.stack.rewrites import branch_name
from stacktool.stack.slots import Slot
from stacktool.workspace.memory import Memory
from stacktool.workspace.pending import stack_top
from stacktool.workspace.settings import read_settings

Offer = tuple[str, str]
"""A value, and the description that the shell shows beside it."""

_UNSAFE = re.compile(r"""[\\"'`$;&|<>(){}\[\]*?!~#]""")
"""What a value must not have, since bash inserts it unquoted."""
_ENDS_QUOTES = re.compile(r"""[\\"'`$!]""")
"""What a description must not have, since zsh is handed it as code, between double quotes."""
_DESCRIPTION_WIDTH = 60


def offers(source: Callable[[Repository], Iterable[Offer]], typed: str) -> list[Offer]:
    """Return the offers of `source` that start with `typed`, or none if the clone cannot be read.

    Other people choose titles, labels and the names of branches. So a value that a shell would take
    for more than a word is left out, and a description loses such characters.
    """
    with suppress(StacktoolError, OSError), closing(Repository(Path.cwd(), Silent())) as repo:
        return [
            (value, " ".join(_ENDS_QUOTES.sub("", printable(text)).split())[:_DESCRIPTION_WIDTH])
            for value, text in dict(source(repo)).items()
            if value.startswith(typed) and value.isprintable()
            if not (_UNSAFE.search(value) or " " in value)
        ]
    return []


def changes(repo: Repository) -> Iterator[Offer]:
    """Yield each local change by its number or else its short id, and then the stacks' branches."""
    top = stack_top(repo)
    tips = {**({"HEAD": top} if top else {}), **repo.branches()}
    stacks = read_branches(repo, Memory(repo.state_dir, ""), tips, own="HEAD").stacks
    for change in (change for stack in stacks.values() for change in reversed(stack.local)):
        yield str(change.link.number or short(change.commit.sha)), change.commit.title
    for ref, stack in stacks.items():
        if stack.local and ref != "HEAD":
            yield readable(branch_name(ref) or ""), stack.commits[-1].title


def threads(repo: Repository) -> Iterator[Offer]:
    """Yield the id of each thread that `comments` last showed, with its file and first words."""
    for shown in ReviewNotes(repo).value.threads.values():
        yield from shown.items()


def local_branches(repo: Repository) -> Iterator[Offer]:
    for ref in repo.branches():
        yield readable(branch_name(ref) or ""), ""


def remote_branches(repo: Repository) -> Iterator[Offer]:
    """Yield the remote's branches as they were last fetched, but for those that stacktool made."""
    prefix = f"{read_settings(repo.config).remote}/"
    for name in repo.history.remote_tips():
        branch = name.removeprefix(prefix)
        if branch not in (name, "HEAD") and not Slot.of(branch):
            yield readable(branch), ""


def labels(repo: Repository) -> Iterator[Offer]:
    """Yield the labels that this clone has seen on the server, and those in its settings."""
    seen = Memory(repo.state_dir, "").repositories.values()
    for name in (
        *(name for one in seen for name in one.labels),
        *read_settings(repo.config).labels,
    ):
        yield name, ""
