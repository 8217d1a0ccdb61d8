"""The message of a landed commit: the pull request's text, and then who approved it."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from stacktool.stack import trailers
from stacktool.stack.changes import Change
from stacktool.stack.commits import readable
from stacktool.stack.descriptions import pull_text
from stacktool.stack.links import without_link
from stacktool.stack.records import is_generated

_CODE_OR_COMMENT = re.compile(r"(^```.*?^```|`[^`\n]+`)|<!--.*?-->", re.DOTALL | re.MULTILINE)
_RESERVED = re.compile(
    r"^[ \t]*(Pull[- ]Request(?:[- ]resolved)?|Approved[- ]by|Stack-(?:Head|Base|Below|Trunk))"
    r"[ \t]*:",
    re.IGNORECASE | re.MULTILINE,
)
_CREDITS = ("co-authored-by", "signed-off-by")


def landed_message(
    change: Change,
    *,
    approvers: Sequence[str],
    style: Literal["git", "pytorch"],
    template: str | None = None,
    credit_author: bool = False,
) -> str:
    """`credit_author` is for a commit that the forge will make in someone else's name."""
    pull = change.pull
    text = pull_text(pull, template)
    title = " ".join(text.title.split())
    if not title.endswith(f"(#{pull.number})"):
        title += f" (#{pull.number})"
    description = _CODE_OR_COMMENT.sub(lambda match: match[1] or "", text.description)
    description = re.sub(r"^ghstack-\w+-id:.*\n?", "", description, flags=re.MULTILINE)
    # Some readers break lines at more than a line feed.
    description = re.sub(r"[\r\v\f\x1c-\x1e\x85\u2028\u2029]", "\n", description.replace("\0", ""))
    description = _RESERVED.sub(r"> \1", description)
    message = re.sub(r"\n\s*\n", "\n\n", f"{title}\n\n{description}").strip() + "\n"
    present = {(key.lower(), value.lower()) for key, value in trailers.read(message)}
    missing = {
        (key.lower(), value.lower()): (key, value) for key, value in _credits(change, credit_author)
    }
    added = [pair for folded, pair in missing.items() if folded not in present]
    if style == "git":
        added += [("Pull-Request", pull.url), *(("Approved-by", login) for login in approvers)]
    else:
        site = pull.url.rsplit("/", 4)[0]
        added.append(("Pull Request resolved", pull.url))
        if approvers:
            added.append(("Approved by", ", ".join(f"{site}/{login}" for login in approvers)))
    return trailers.append(message, added)


def _credits(change: Change, with_author: bool) -> Iterator[tuple[str, str]]:
    """The trailers that must be there even if the description has lost them."""
    commits = (revision.commit for revision in change.revisions)
    written = [c for c in commits if len(c.parents) == 1 and not is_generated(c.message)]
    # A slot's first revision keeps the message as first submitted, and `orig` has the present one.
    for commit in [change.orig] if change.orig else written:
        pairs = trailers.read(without_link(commit.text))
        yield from (pair for pair in pairs if pair[0].lower() in _CREDITS)
    others = [c.author for c in written if c.author.email.lower() != change.author.email.lower()]
    for author in [change.author] * with_author + others:
        yield "Co-authored-by", readable(f"{author.name} <{author.email}>")
