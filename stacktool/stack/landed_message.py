"""The message of a landed commit, and the issues that a landing closes by a keyword."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from stacktool.stack import markdown, templates, trailers
from stacktool.stack.credits import co_author, credits_in, credits_of, with_credits
from stacktool.stack.descriptions import CC_LINE, read_body
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import Project
from stacktool.stack.skip_markers import without_skip_markers

# Some readers break lines at more than a line feed.
_BREAK = r"[\r\v\f\x1c-\x1e\x85\u2028\u2029]"
_RESERVED = (
    r"(Pull[- ]Request(?:[- ]resolved)?|Approved[- ]by|Stack-(?:Head|Base|Below|Trunk))[ \t]*:"
)


def landed_message(
    change: Submitted,
    *,
    approvers: Sequence[str],
    style: Literal["git", "pytorch"],
    template: str | None = None,
    credit_author: bool = False,
) -> str:
    """Return the message for a change's commit on trunk: its pull request's text and our trailers.

    `credit_author` adds the author as a co-author, for a commit that the forge will make in someone
    else's name.
    """
    pull = change.pull
    title = " ".join(pull.title.split())
    if not title.endswith(f"({pull.reference})"):
        title += f" ({pull.reference})"
    description, part = read_body(pull.body.replace("\0", ""), template)
    own = trailers.read(change.orig.text) if change.orig else []
    answers = "\n\n".join(templates.answers(part))
    description = _trailers_last(_cleaned(description), _cleaned(answers), own)
    authors = [co_author(change.author)] * credit_author
    description = with_credits(description, [*credits_of(change), *authors])
    message = f"{title}\n\n{without_skip_markers(description)}".rstrip() + "\n"
    if style == "git":
        added = [("Pull-Request", pull.url), *(("Approved-by", login) for login in approvers)]
    else:
        site = pull.url.rsplit("/", 4)[0]
        added = [("Pull Request resolved", pull.url)]
        if approvers:
            added.append(("Approved by", ", ".join(f"{site}/{login}" for login in approvers)))
    return trailers.append(message, added)


def _cleaned(text: str) -> str:
    """Return text for a landed message: without comments and `cc`, and with our trailers quoted.

    Quoting keeps a description from forging a trailer such as `Approved-by`.
    """

    def clean(prose: str) -> str:
        """Drop ghstack's trailers from a stretch of prose, and quote the reserved ones."""
        prose = re.sub(r"^ghstack-\w+-id:.*\n?", "", re.sub(_BREAK, "\n", prose), flags=re.M)
        return re.sub(rf"^[ \t]*{_RESERVED}", r"> \1", prose, flags=re.I | re.M)

    text = markdown.sub(CC_LINE, "", markdown.without_comments(text))
    text = markdown.tidy(markdown.edit_prose(text, clean))
    # Trailers in code blocks are quoted too, since a search of the log does not know Markdown.
    return re.sub(rf"(?:^|(?<={_BREAK})){_RESERVED}", r"> \1", text, flags=re.I | re.M)


def _trailers_last(description: str, answers: str, own: Iterable[tuple[str, str]]) -> str:
    """Join the description and the template's answers, with all their trailers in a last paragraph.

    git sees trailers only there, and the web lets people write below them. `own` are the trailers
    of the author's commit.
    """
    first = markdown.paragraphs(description)
    known = {*own, *credits_in(description), *credits_in(answers)}
    words, block = [], []
    for at, paragraph in enumerate([*first, *markdown.paragraphs(answers)]):
        pairs = trailers.read(f"Title\n\n{paragraph}")
        is_known = at == len(first) - 1 or not known.isdisjoint(pairs)
        if pairs and is_known and markdown.without_code(paragraph) == paragraph:
            block.append(paragraph)
        else:
            words.append(paragraph)
    return "\n\n".join([*words, "\n".join(block)]).rstrip()


# Once a change is on the default branch, GitHub and Gitea obey `Fixes #12` in its description and
# in its commits, and also if #12 is a pull request.
_KEYWORD = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::\s*|\s+)"
_COMMENT = re.compile(r"<!--.*?-->|(<!--.*)", re.DOTALL)
"""An HTML comment, or in its one group the rest of a text in which a comment is never closed."""


def closing(change: Submitted, project: Project) -> list[int]:
    """Return the issues and pull requests that a change closes with a keyword such as `fixes`."""
    texts = [change.pull.title, _COMMENT.sub(r"\1", change.pull.body)]
    if change.branches.keeps_commits:
        texts += [revision.commit.text for revision in change.revisions]
    name, url = re.escape(project.name), re.escape(project.url)
    pulls = project.notation.pull_paths_read
    reference = rf"{_KEYWORD}(?:(?:{name})?[#!]|{url}/(?:{pulls}|issues)/)([0-9]{{1,9}})\b"
    found = (int(n) for text in texts for n in re.findall(reference, text, re.IGNORECASE))
    return [number for number in dict.fromkeys(found) if number != change.number]


def closing_nothing(text: str) -> str:
    """Return `text` with each `fixes #12` turned into `fixes (#12)`, which is only a link."""
    reference = r"(?:[\w.-]+/[\w.-]+)?[#!][0-9]+|GH-[0-9]+|https?://\S{1,400}/[0-9]+"
    return re.sub(rf"({_KEYWORD})({reference})", r"\1(\2)", text, flags=re.IGNORECASE)


def landing_text(change: Submitted, project: Project) -> tuple[object, ...]:
    """Return all that a landing takes from the title and description, to notice an edit by."""
    description, part = read_body(change.pull.body, None)
    answers = [*templates.answers(part)]
    return change.pull.title, description, answers, closing(change, project)
