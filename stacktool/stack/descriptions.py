"""A change's title and description, in its commit and on its pull request.

A pull request's body holds more than the description: the table, the repository's template, and
two kinds of line that other tools add and that always survive.
"""

import re
from collections import defaultdict

from stacktool.stack import markdown, table, templates
from stacktool.stack.commits import Commit
from stacktool.stack.credits import CREDIT_LINE, credits_in, with_credits
from stacktool.stack.folds import without_folds
from stacktool.stack.links import without_link
from stacktool.stack.markdown import squeezed
from stacktool.stack.other_tools import without_lists
from stacktool.stack.pulls import PullRequest
from stacktool.values import Value

# git strips comments and spare blank lines from a message that has been in its editor. To git, a
# Markdown heading and a line that starts with `#12` are comments too. Nobody meant to delete those,
# so the next three functions keep them on the web.


def has_comments(text: str, comment: str) -> bool:
    """Return whether a line of `text` starts with git's `comment` string."""
    return any(line.startswith(comment) for line in text.split("\n"))


def stripped(text: str, comment: str) -> str:
    """Return `text` as git's editor would leave it: without comments and spare blank lines."""
    lines = (line for line in text.split("\n") if not line.startswith(comment))
    return squeezed("\n".join(lines)).strip("\n")


def restored(old: str, new: str, comment: str) -> str:
    """Return `new` with the lines put back that git's editor would have stripped from `old`.

    Each goes below the line that it followed before.
    """
    from difflib import SequenceMatcher

    kept: list[str] = []
    lost: dict[int, list[str]] = defaultdict(list)
    for line in old.split("\n"):
        is_lost = line.startswith(comment) or not (line.strip() or (kept and kept[-1]))
        (lost[len(kept)] if is_lost else kept).append(line.rstrip())
    if kept and not kept[-1]:
        last = lost.pop(len(kept), [])
        kept.pop()
        lost[len(kept)] += ["", *last]
    lines, places = new.split("\n"), {0: 0}
    for _, start, end, new_start, new_end in SequenceMatcher(None, kept, lines).get_opcodes():
        for count in range(start + 1, end + 1):
            places[count] = min(new_start + count - start, new_end)
    for count in sorted(lost, reverse=True):
        lines[places[count] : places[count]] = lost[count]
    return "\n".join(lines).strip("\n")


_MENTION = r"@[\w-]+(?:/[\w.-]+)?"
CC_LINE = rf"(?im)^cc:?(?:[ ,]+{_MENTION})+[ ,]*$"
_REVISION_LINE = r"(?m)^Differential Revision:.*?\b(D\d+)\b.*$"


class Text(Value, frozen=True):
    """The title and the description of a change, without our trailers or our table."""

    title: str
    description: str


class MergedText(Value, frozen=True):
    """The title and the whole body that a pull request should have."""

    title: str
    body: str
    diverged: bool
    """Whether the web's text stayed, although the commit's differs and may be newer."""


def commit_text(commit: Commit) -> Text:
    """Return the title and the description in a commit's message, without our trailers."""
    title, _, description = without_link(commit.text.strip()).partition("\n")
    return Text(title.strip(), description.strip("\n").rstrip())


def pull_text(pull: PullRequest, template: str | None) -> Text:
    """Return a pull request's title and description, without its table and its template."""
    return Text(pull.title, read_body(pull.body, template)[0])


def read_body(body: str, template: str | None) -> tuple[str, str]:
    """Split a pull request's body into the description and the template with its markers.

    The description is without the table and the `cc` line. `template` serves to find a copy that
    has no markers, as the web leaves it, provided that nobody has done more than tick its boxes.
    """
    rest, part = templates.split(body)
    description = _own_words(rest)
    if part or not template or not (blank := _own_words(template)):
        return description, part
    pattern = templates.BOX.pattern.join(map(re.escape, templates.BOX.split(blank)))
    copies = list(markdown.find(f"^{pattern}$", description))
    if not copies:
        return description, ""
    start, end = copies[-1].span()
    boxes = iter(templates.BOX.findall(copies[-1][0]))
    ticked = templates.BOX.sub(lambda box: next(boxes, box[0]), template)
    return markdown.tidy(description[:start] + description[end:]), templates.marked(ticked)


def differential_revision(text: str) -> str | None:
    """Return the `D123` under which Phabricator knows a change, if `text` names one."""
    match = re.search(_REVISION_LINE, text)
    return match[1] if match else None


def new_body(description: str, template: str | None) -> str:
    """Return the body for a new pull request: the description, and then the marked template."""
    part = templates.marked(template) if template and template.strip() else ""
    return "\n\n".join(filter(None, [table.defused(description), part]))


def merge_text(
    last: Text | None,
    local: Text,
    pull: PullRequest,
    template: str | None,
    *,
    overwrite: bool,
    comment: str = "#",
) -> MergedText:
    """Merge the commit's text `local` with the pull request's, which the web may have edited.

    `last` is the message that this clone last submitted or pulled. If both sides have changed
    since, the web wins, unless `overwrite` is set. `comment` starts the lines that git's editor
    strips.
    """
    if not overwrite and last and local in (last, _through_editor(last, comment)):
        return MergedText(pull.title, pull.body, diverged=False)
    web, part = read_body(pull.body, template)
    old, new, shown = last.description if last else None, local.description, web
    if not overwrite and new != old and not has_comments(new, comment):
        old = old and stripped(old, comment)
        shown = stripped(web, comment)
        if has_comments(web, comment):
            new = markdown.tidy(restored(web, new, comment))
    title_wins, title_diverged = _local_wins(last.title if last else None, local.title, pull.title)
    body_wins, body_diverged = _local_wins(old, local.description, shown)
    new = with_credits(new, credits_in(web, unless_in=old or ""))
    return MergedText(
        title=local.title if title_wins or overwrite else pull.title,
        body=_with_description(pull.body, new, part) if body_wins or overwrite else pull.body,
        diverged=(title_diverged or body_diverged) and not overwrite,
    )


def same_words(one: str, other: str) -> bool:
    """Return whether two texts are equal but for spacing, credits and other tools' lines."""
    return _comparable(one) == _comparable(other)


def _through_editor(text: Text, comment: str) -> Text:
    """Return `text` as it would be after being opened in git's editor and saved unchanged."""
    message = stripped(f"{text.title}\n\n{text.description}", comment)
    title, _, description = message.partition("\n")
    return Text(title, description.strip("\n"))


def _local_wins(last: str | None, local: str, web: str) -> tuple[bool, bool]:
    """Return whether the local text wins, and whether it loses although it may hold news."""
    if local == last:
        return False, False
    if same_words(web, local):
        return last is not None, False
    wins = last is not None and same_words(web, last)
    return wins, not wins


def _with_description(body: str, description: str, template_part: str) -> str:
    """Return a body with a new description, keeping the old one's `cc` and Phabricator lines.

    It has no stack table yet, unless the template holds that.
    """
    body = templates.split(body)[0]
    old_cc, new_cc = ([cc[0] for cc in markdown.find(CC_LINE, t)] for t in (body, description))
    mentions = re.findall(_MENTION, " ".join(old_cc + new_cc))
    revision = None if differential_revision(description) else re.search(_REVISION_LINE, body)
    if old_cc:
        description = markdown.tidy(markdown.sub(CC_LINE, "", description))
    parts = [
        table.defused(description),
        template_part,
        revision[0] if revision else "",
        " ".join(["cc", *dict.fromkeys(mentions)]) if old_cc else "",
    ]
    return "\n\n".join(filter(None, parts))


def _own_words(body: str) -> str:
    """Return a body without the stack table, fold lines, other tools' lists and the `cc` line."""
    own = without_lists(without_folds(table.without_table(body)))
    return markdown.tidy(markdown.sub(CC_LINE, "", own))


def _comparable(text: str) -> str:
    """Return `text` without what `same_words` ignores."""
    for line in (CC_LINE, _REVISION_LINE, CREDIT_LINE):
        text = re.sub(rf"{line}\n?", "", text)
    return markdown.squeezed(table.defused(text)).strip()
