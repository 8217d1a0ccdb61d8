"""How a command line names a change: `15`, `#15`, a URL, a revision, or words of its title.

A command that acts on a pull request asks `pull_number`, and one that acts on a commit of the
stack asks `find_change`. Digits are a number, unless they are as long as a commit's short id
and the clone has that commit. Words count only where they are no revision, such as a branch.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stacktool.errors import Refused, UsageError
from stacktool.forge.urls import split_pull_url
from stacktool.git.repository import Repository
from stacktool.read.branches import read_branches
from stacktool.stack.links import link_url, read_link
from stacktool.stack.model import Change, Stack
from stacktool.workspace.memory import Memory
from stacktool.workspace.pending import read_pending, stack_top

if TYPE_CHECKING:
    # The offline edits name changes too, and have no use for a forge.
    from stacktool.workspace.context import Context

_SHORT_ID = 7
_HERE = "HEAD"


def pull_number(context: "Context", name: str | None) -> int:
    """Return the number of the pull request that `name` stands for, or for None that of `HEAD`.

    Raises `UsageError` if there is none.
    """
    number_of, commit = context.number_in_url, commit_named(context.repo, name)
    if name and not commit and (change := titled_in_clone(context.repo, context.memory, name)):
        commit = change.commit.sha
    if commit or name is None:
        text = context.repo.objects.commit(commit).text if commit else ""
        if number := read_link(text, number_of).number:
            return number
        raise UsageError(
            f"{name or 'HEAD'} has no pull request",
            hint="Run `stacktool submit` first, or name a pull request by its number or URL.",
        )
    if number := number_of(name) if "://" in name else _number(name):
        return number
    raise UsageError(
        f"{name} is not a pull request of the remote {context.transport.name}, nor a commit",
        hint="Name one as `123`, as `#123`, by its URL, by a commit such as `HEAD~1`, "
        "or by words of its title.",
    )


def commit_named(repo: Repository, name: str | None) -> str | None:
    """Return the commit that `name` stands for, or None for a pull request or no match.

    A pull request is named by its number or URL, but a number as long as a short commit id is tried
    as one. Without a `name` it is `HEAD`, or the stack's top while a rewrite is stopped at a
    conflict.
    """
    if name is None:
        # At a conflict `HEAD` is half built. Elsewhere it is the change that the user stands on.
        return stack_top(repo) if read_pending(repo) else repo.resolve("HEAD")
    is_number = _number(name) and not (name.isdecimal() and len(name) >= _SHORT_ID)
    return None if is_number or "://" in name else repo.resolve(name)


def find_change(repo: Repository, stack: Stack, name: str) -> Change:
    """Return the local change that a revision, `123`, `#123` or a URL names, or raise.

    A `name` that is none of these is tried as words of a title.
    """
    if number := _number(name):
        found = [change for change in stack.local if change.link.number == number]
    elif url := split_pull_url(name):
        found = [
            c for c in stack.local if (link_url(c.commit.text) or "").lower() == url.url.lower()
        ]
    else:
        found = [change for change in stack.local if change.commit.sha == name]
    if len(found) > 1:
        raise Refused(
            f"{len(found)} commits name that pull request",
            details=[change.commit.label for change in found],
            hint="Name one of them by its id.",
        )
    sha = found[0].commit.sha if found else repo.resolve(name)
    if change := next((change for change in stack.local if change.commit.sha == sha), None):
        return change
    if not sha and (change := _titled(stack.local, name)):
        return change
    raise UsageError(
        f"{name} is neither a commit nor a pull request of this stack",
        details=map(label_of, reversed(stack.local[-10:])),
        hint="Name one of these by its id, as `HEAD~1`, by its number, or by words of its title.",
    )


def titled_in_clone(repo: Repository, memory: Memory, words: str) -> Change | None:
    """Return the change whose title `words` fit, in this stack or else on any local branch.

    None if none fits. It refuses if several do.
    """
    if not (_may_be_words(words) and (top := stack_top(repo))):
        return None
    tips = {**repo.branches(), _HERE: top}
    stacks = read_branches(repo, memory, tips, own=_HERE).stacks
    own = stacks[_HERE].local if _HERE in stacks else ()
    return _titled(own, words) or _titled([c for s in stacks.values() for c in s.local], words)


def _titled(changes: Sequence[Change], words: str) -> Change | None:
    """Return the one change that has this title, or else a word that starts with each of `words`.

    Case does not count, and nor does a second version of one change. It refuses if several fit.
    """
    if not _may_be_words(words):
        return None
    wanted = words.casefold().split()
    titles = [(change, change.commit.title.casefold()) for change in changes]
    fitting = [change for change, title in titles if title.split() == wanted] or [
        change
        for change, title in titles
        if all(re.search(rf"(?<!\w){re.escape(word)}", title) for word in wanted)
    ]
    found = [*{c.link.number or c.commit.fingerprint: c for c in reversed(fitting)}.values()]
    if len(found) > 1:
        raise Refused(
            f"{words!r} fits the titles of {len(found)} changes",
            details=map(label_of, found[:10]),
            hint="Give more of the title, or name one of them by its number or its id.",
        )
    return found[0] if found else None


def label_of(change: Change) -> str:
    """Return a local change's short id and title, with its pull request's number if it has one."""
    number = change.link.number
    return f"{change.commit.label} (#{number})" if number else change.commit.label


def _may_be_words(name: str) -> bool:
    """Return whether `name` can be words of a title, being neither a number nor a URL."""
    return bool(name.strip()) and not re.fullmatch(r"#?[0-9]+", name.strip()) and "://" not in name


def _number(name: str) -> int | None:
    """Return the number in `123` or `#123`, or None for any other text."""
    digits = re.fullmatch(r"#?([1-9][0-9]{0,8})", name.strip())
    return int(digits[1]) if digits else None
