"""The `Signed-off-by` and `Co-authored-by` lines of a change, which are its credits.

Rewording a description never drops a credit. Only taking it out of the commit does.
"""

import re
from collections.abc import Iterable

from stacktool.stack import markdown, trailers
from stacktool.stack.commits import Identity, readable
from stacktool.stack.model import Submitted
from stacktool.stack.revisions import is_generated

Credit = tuple[str, str]

CREDIT_LINE = r"(?im)^(Co-authored-by|Signed-off-by)[ \t]*:[ \t]*(\S.*)"


def credits_in(text: str, *, unless_in: str = "") -> list[Credit]:
    """Return the credits anywhere in `text`, less those that `unless_in` has too.

    They count outside the trailers too, since people who edit on the web add words at the end.
    """
    known = {_folded(credit) for credit in credits_in(unless_in)} if unless_in else set()
    found = ((line[1], line[2].rstrip()) for line in markdown.find(CREDIT_LINE, text))
    return [credit for credit in found if _folded(credit) not in known]


def with_credits(description: str, credits: Iterable[Credit]) -> str:
    """Return `description` with those of `credits` that it lacks added to its trailers."""
    lines = {_folded(credit): ": ".join(credit) for credit in credits}
    missing = credits_in("\n".join(lines.values()), unless_in=description)
    if not missing:
        return description
    return trailers.append(f"Title\n\n{description}", missing).partition("\n\n")[2].rstrip()


def credits_of(change: Submitted) -> list[Credit]:
    """Return the credits in a change's commits, and a co-author for each other person's commit."""
    commits = [revision.commit for revision in change.revisions]
    written = [commit for commit in commits if not is_generated(commit.message)]
    messages = [commit.text for commit in written]
    if change.orig:
        # A first revision keeps the message as first submitted, and `orig` has the present one.
        # A landing that replaced the revisions with one commit left all their credits in that.
        outdated = [c.text for c in commits[:1] if not c.title.endswith(f"(#{change.number})")]
        messages = [change.orig.text, *(text for text in messages if text not in outdated)]
    authors = (commit.author for commit in written if len(commit.parents) == 1)
    others = (author for author in authors if author.email.lower() != change.author.email.lower())
    return [*(credit for text in messages for credit in credits_in(text)), *map(co_author, others)]


def co_author(author: Identity) -> Credit:
    """Return the `Co-authored-by` credit for this person."""
    return "Co-authored-by", readable(f"{author.name} <{author.email}>")


def _folded(credit: Credit) -> Credit:
    """Return a credit in lower case, for comparing."""
    return credit[0].lower(), credit[1].lower()


def asked_for_by(login: str, remark: str = "") -> str:
    """Return the words by which a commit that the bot makes names the person who asked for it."""
    return f"(asked for by {login}{f', {remark}' if remark else ''})"


def askers_in(message: str) -> list[str]:
    """Return the logins that `asked_for_by` has put into a message."""
    return re.findall(r"\(asked for by ([^\s,)]{1,100})[,)]", message)
