"""What git strips from a message that has been in its editor: comments, and spare blank lines.

A Markdown heading and a line that starts with `#12` are comments to git. Nobody meant to delete
them, so they stay on the web.
"""

from collections import defaultdict

from stacktool.stack.markdown import squeezed


def has_comments(text: str, comment: str) -> bool:
    return any(line.startswith(comment) for line in text.split("\n"))


def stripped(text: str, comment: str) -> str:
    lines = (line for line in text.split("\n") if not line.startswith(comment))
    return squeezed("\n".join(lines)).strip("\n")


def restored(old: str, new: str, comment: str) -> str:
    """`new`, with each line that git would strip from `old` below the line that it followed."""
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
