"""The trailer block of a commit message, edited without disturbing one other byte.

`git interpret-trailers` would cost a process for each commit, obey the user's `trailer.*`
settings, and respace the lines that it keeps.
"""

import re
from collections.abc import Callable, Sequence

# Two keys with spaces are in wide use, though git does not take them for trailers.
_TRAILER = re.compile(
    r"([A-Za-z0-9][A-Za-z0-9-]*|Pull Request resolved|Differential Revision)[ \t]*:(.*)", re.DOTALL
)
_CHERRY_PICK = "(cherry picked from commit "
_VOUCHING = ("Signed-off-by: ", _CHERRY_PICK, "Pull-Request: ", "ghstack-source-id: ")


def parse_line(line: str) -> tuple[str, str] | None:
    """Return the key and the value of a `Key: value` line, or None for any other line."""
    match = _TRAILER.fullmatch(line)
    if not match:
        return None
    value = match[2].lstrip(" \t").rstrip()
    return None if value.startswith("//") else (match[1], value)


def split(message: str) -> tuple[list[str], list[str]]:
    """Return the lines before a message's trailer block, and those of the block, with line ends."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", message)
    end = len(lines)
    while end and not lines[end - 1].strip():
        end -= 1
    start = end
    while start and lines[start - 1].strip():
        start -= 1
    if not "".join(lines[:start]).strip() or not _is_block(lines[start:end]):
        return lines[:end], []
    return lines[:start], lines[start:end]


def _is_block(paragraph: Sequence[str]) -> bool:
    """Return whether git would take a paragraph for a trailer block.

    Either all its lines are trailers, or a quarter are and a tool wrote one of them.
    """
    lines = [line for line in paragraph if line[0] not in " \t"]
    count = sum(parse_line(line) is not None or line.startswith(_CHERRY_PICK) for line in lines)
    vouched = any(line.startswith(_VOUCHING) for line in lines)
    return count > 0 and (count == len(lines) or (vouched and count * 4 >= len(lines)))


def read(message: str) -> list[tuple[str, str]]:
    """Return the keys and values in a message's trailer block."""
    return [pair for line in split(message)[1] if (pair := parse_line(line))]


def append(message: str, pairs: Sequence[tuple[str, str]]) -> str:
    """Return `message` with these trailers added to its trailer block, or in a new one."""
    if not pairs:
        return message
    before, block = split(message)
    newline = "\r\n" if message.partition("\n")[0].endswith("\r") else "\n"
    kept = "".join(before + block)
    if not kept.endswith("\n"):
        kept += newline
    if not block:
        kept += newline
    return kept + "".join(f"{key}: {value}{newline}" for key, value in pairs)


def rewrite(message: str, edit: Callable[[str, str], str | None]) -> str:
    """Return `message` with each `Key: value` line given the value that `edit` returns for it.

    None drops the line. All lines below the title count, since a squash leaves trailers
    mid-message.
    """
    title, *rest = re.findall(r"[^\n]*\n|[^\n]+", message) or [""]
    lines, dropped = [title], False
    for line in rest:
        pair = parse_line(line)
        value = edit(*pair) if pair else None
        if pair and value is None:
            dropped = True
        elif pair and value != pair[1]:
            lines.append(f"{pair[0]}: {value}{line[len(line.rstrip()) :]}")
        else:
            lines.append(line)
    while dropped and len(lines) > 1 and not lines[-1].strip():
        lines.pop()
    return "".join(lines)
