"""How a command line names a change: `15`, `#15`, a URL, or a revision such as `HEAD~1`.

A command that acts on a pull request asks `pull_number`, and one that acts on a commit of the
stack asks `find_change`. Digits are a number, unless they are as long as a commit's short id
and the clone has that commit.
"""

import re
from typing import TYPE_CHECKING

from stacktool.errors import Refused, UsageError
from stacktool.git.repository import Repository
from stacktool.stack.links import PULL_URL, link_url, read_link
from stacktool.stack.model import Change, Stack
from stacktool.workspace.pending import read_pending, stack_top

if TYPE_CHECKING:
    # The offline edits name changes too, and have no use for a forge.
    from stacktool.workspace.context import Context

_SHORT_ID = 7


def pull_number(context: "Context", name: str | None) -> int:
    """Return the number of the pull request that `name` stands for, or for None that of `HEAD`."""
    number_of, commit = context.number_in_url, commit_named(context.repo, name)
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
        hint="Name one as `123`, as `#123`, by its URL, or by its commit, such as `HEAD~1`.",
    )


def commit_named(repo: Repository, name: str | None) -> str | None:
    """Return the commit that `name` stands for, or None if it is a pull request's number or URL.

    Without a `name` it is the commit that the user stands on.
    """
    if name is None:
        # At a conflict `HEAD` is half built. Elsewhere it is the change that the user stands on.
        return stack_top(repo) if read_pending(repo) else repo.resolve("HEAD")
    is_number = _number(name) and not (name.isdecimal() and len(name) >= _SHORT_ID)
    return None if is_number or "://" in name else repo.resolve(name)


def find_change(repo: Repository, stack: Stack, name: str) -> Change:
    """Return the local change that a revision, `123`, `#123` or a URL names, or raise."""
    if number := _number(name):
        found = [change for change in stack.local if change.link.number == number]
    elif url := PULL_URL.fullmatch(name):
        found = [
            c for c in stack.local if (link_url(c.commit.text) or "").lower() == url[1].lower()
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
    raise UsageError(
        f"{name} is neither a commit nor a pull request of this stack",
        details=[
            f"{c.commit.label} (#{c.link.number})" if c.link.number else c.commit.label
            for c in reversed(stack.local[-10:])
        ],
        hint="Name one of these by its id, as `HEAD~1`, or by its pull request's number.",
    )


def _number(name: str) -> int | None:
    """Return the number in `123` or `#123`, or None for any other text."""
    digits = re.fullmatch(r"#?([1-9][0-9]{0,8})", name.strip())
    return int(digits[1]) if digits else None
