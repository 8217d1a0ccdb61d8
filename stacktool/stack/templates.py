"""The repository's pull request template, as a part of a description with markers around it.

The first marker holds a digest of each line, and so tells what people have written there since,
whatever has become of the template on trunk.
"""

import re
from collections.abc import Iterator
from zlib import crc32

from stacktool.stack import markdown, table
from stacktool.stack.commits import encode

_END = "<!-- /stacktool:template -->"
_BEGIN = r"^<!-- stacktool:template((?: [0-9a-f]{6})*) -->[ \t]*$"
_MARKED = rf"{_BEGIN}\n(?:(?!{_BEGIN}).*\n)*?{_END}[ \t]*$"
BOX = re.compile(r"\[[ xX]\]")
_HEADING = r" {0,3}#{1,6}\s.*|.*\n(?:=+|-+)|\*\*.*\*\*:?|.*[:?]"


def marked(template: str) -> str:
    """Return a template between its markers, with the digests of its lines in the first one."""
    lines = filter(str.strip, _shown(template).split("\n"))
    digests = dict.fromkeys(map(_digest, lines))
    return f"{' '.join(['<!-- stacktool:template', *digests])} -->\n{template.strip()}\n\n{_END}"


def split(body: str) -> tuple[str, str]:
    """Return a body without its marked template, and that template with its markers.

    If the closing marker has been lost, the template runs to the end of the body.
    """
    if found := next(markdown.find(_MARKED, body), None):
        start, end = found.span()
    elif found := next(markdown.find(_BEGIN, body), None):
        start, end = found.start(), len(body)
    else:
        return body, ""
    rest = body[:start].rstrip("\n"), body[end:].lstrip("\n")
    return "\n\n".join(filter(None, rest)), body[start:end]


def answers(part: str) -> Iterator[str]:
    """Yield the paragraphs that people wrote into a marked template, each after its heading.

    Ticking a box does not count as writing.
    """
    begin = re.match(_BEGIN, part, re.MULTILINE)
    asked = set(begin[1].split()) if begin else set()

    def is_asked(line: str) -> bool:
        """Return whether a line is blank, or is one of the template's own."""
        return not line.strip() or _digest(line) in asked

    def without_checklist(prose: str) -> str:
        """Return `prose` without the template's own checkbox lines."""
        lines = prose.split("\n")
        return "\n".join(line for line in lines if not (BOX.search(line) and is_asked(line)))

    heading = ""
    for paragraph in markdown.paragraphs(_shown(part)):
        kept = markdown.edit_prose(paragraph, without_checklist)
        if not all(map(is_asked, paragraph.split("\n"))):
            if heading and not re.match(r"#+\s", kept):
                yield heading
            yield kept
            heading = ""
        elif re.fullmatch(_HEADING, kept):
            heading = kept
        elif re.match(r"#+\s", kept):
            heading = kept.partition("\n")[0]


def _shown(text: str) -> str:
    """Return what a reader sees of `text`: no table, no comments and no spare blank lines."""
    return markdown.tidy(markdown.without_comments(table.without_table(text)))


def _digest(line: str) -> str:
    """Return six hex digits that identify a template line, whatever its spacing and its ticks."""
    return f"{crc32(encode(BOX.sub('[ ]', ' '.join(line.split())))):08x}"[:6]
