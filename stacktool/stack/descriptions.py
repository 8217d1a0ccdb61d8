"""A change's title and description, in its commit and on its pull request.

A pull request's body holds more than the description: the table, the repository's template, and
two kinds of line that other tools add and that always survive.
"""

import re

from stacktool.stack import table
from stacktool.stack.commits import Commit
from stacktool.stack.links import without_link
from stacktool.stack.pulls import PullRequest
from stacktool.values import Value

MOST_TITLE = 256
MOST_BODY = 65_536

_MENTION = r"@[\w-]+(?:/[\w.-]+)?"
CC_LINE = re.compile(rf"^cc:?(?:[ ,]+{_MENTION})+[ ,]*$", re.MULTILINE | re.IGNORECASE)
_REVISION_LINE = re.compile(r"^Differential Revision:.*?\b(D\d+)\b.*$", re.MULTILINE)


class Text(Value, frozen=True):
    title: str
    description: str


class MergedText(Value, frozen=True):
    title: str
    body: str
    diverged: bool
    """The web's text stayed, although the commit's differs and may be newer."""


def commit_text(commit: Commit) -> Text:
    title, _, description = without_link(commit.text.strip()).partition("\n")
    return Text(title.strip(), description.strip("\n").rstrip())


def pull_text(pull: PullRequest, template: str | None) -> Text:
    """What people wrote, less the table, the `cc` line and a template that nobody filled in."""
    description = _tidy(CC_LINE.sub("", table.without_table(pull.body)))
    if blank := _blank(template):
        description = _tidy(description.replace(blank, "", 1))
    return Text(pull.title, description)


def differential_revision(text: str) -> str | None:
    """The `D123` under which Phabricator knows a change."""
    match = _REVISION_LINE.search(text)
    return match[1] if match else None


def new_body(description: str, template: str | None) -> str:
    parts = table.defused(description), (template or "").replace("\r\n", "\n").strip()
    return "\n\n".join(filter(None, parts))


def merge_text(
    last: Text | None, local: Text, pull: PullRequest, template: str | None, *, overwrite: bool
) -> MergedText:
    """Merge three ways. `last` is the message that this clone last submitted or pulled."""
    web = pull_text(pull, template)
    title_wins, title_diverged = _decide(last.title if last else None, local.title, web.title)
    body_wins, body_diverged = _decide(
        last.description if last else None, local.description, web.description
    )
    return MergedText(
        title=local.title if title_wins or overwrite else pull.title,
        body=_replace(pull.body, local.description, template)
        if body_wins or overwrite
        else pull.body,
        diverged=(title_diverged or body_diverged) and not overwrite,
    )


def same_words(one: str, other: str) -> bool:
    """Equal, but for spacing and the lines that other tools add."""
    return _core(one) == _core(other)


def _decide(last: str | None, local: str, web: str) -> tuple[bool, bool]:
    """Whether the local text wins, and whether it loses although it may hold news."""
    if local == last:
        return False, False
    if same_words(web, local):
        return last is not None, False
    wins = last is not None and same_words(web, last)
    return wins, not wins


def _replace(body: str, description: str, template: str | None) -> str:
    """A body with a new description and no table yet."""
    body = _tidy(table.without_table(body))
    blank = _blank(template)
    mentions = re.findall(_MENTION, " ".join(CC_LINE.findall(f"{body}\n{description}")))
    revision = None if differential_revision(description) else _REVISION_LINE.search(body)
    if CC_LINE.search(body):
        description = _tidy(CC_LINE.sub("", description))
    parts = [
        new_body(description, template if blank and blank in body else None),
        revision[0] if revision else "",
        " ".join(["cc", *dict.fromkeys(mentions)]) if CC_LINE.search(body) else "",
    ]
    return "\n\n".join(filter(None, parts))


def _blank(template: str | None) -> str:
    return _tidy(CC_LINE.sub("", table.without_table((template or "").replace("\r\n", "\n"))))


def _core(text: str) -> str:
    return _tidy(_REVISION_LINE.sub("", CC_LINE.sub("", table.defused(text)))).strip()


def _tidy(text: str) -> str:
    lines = "\n".join(line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")
