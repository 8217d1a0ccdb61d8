"""Draws threads, and places in files."""

import os
from collections.abc import Iterator
from pathlib import Path

from stacktool.cli.terminal import Span, hanging
from stacktool.commands.review.comments import CommentedChange, Location, Said, ShownThread
from stacktool.policy.verdicts import counted

_VERBS = {"approved": " approved", "changes-requested": " requested changes"}
_MAX_CODE = 14

Spans = list[Span]


def place(where: Location, root: str) -> str:
    """Return a location as `path:line`. A local path is relative to the current folder."""
    path = Path(os.path.relpath(Path(root, where.path))).as_posix() if where.local else where.path
    return f"{path}:{line}" if (line := where.line or where.near) else path


def caveat(where: Location) -> str:
    """Return why a location is not simply a line of the user's files, or "" if it is."""
    if where.state == "unknown":
        return "its place is unknown"
    if where.state == "gone":
        return "the line is gone" if where.near else "the file is gone"
    return "" if where.local else "in the pull request"


def draw_change(change: CommentedChange, root: str, width: int) -> Iterator[Spans]:
    """Yield the lines that show a change's reviews, conversation and threads."""
    yield [Span(f"#{change.number}", "bold", change.url), Span(f" {change.title}", "bold")]
    summaries = [(one, _VERBS.get(one.state, "")) for one in change.reviews]
    for said, verb in sorted(
        [*summaries, *((c, "") for c in change.comments)], key=lambda p: p[0].date
    ):
        yield from _said(said, verb, width)
    for thread in change.threads:
        yield []
        yield from draw_thread(thread, root, width)


def draw_thread(thread: ShownThread, root: str, width: int) -> Iterator[Spans]:
    """Yield the lines that show a thread: its id and place, its code and its comments."""
    where = thread.location
    is_deletion = thread.side == "old" and where.state == "gone"
    remarks = ["on a deleted line" if is_deletion else caveat(where), "resolved" * thread.resolved]
    if where.line and where.end_line and where.end_line > where.line:
        remarks.insert(0, counted(where.end_line - where.line + 1, "line"))
    yield [
        Span(f"  {thread.id}", "bold yellow", thread.url),
        Span(f"  {place(where, root)}", "cyan"),
        Span(f"  {', '.join(filter(None, remarks))}", "dim"),
    ]
    if where.state == "unknown":
        yield [Span(f"    See {thread.url}", "dim")]
    code = thread.code[-_MAX_CODE:]
    digits = len(str(code[-1].line)) if code else 0
    for row in code:
        number = f"{row.line:{digits}}" if where.state == "present" else "was"
        mark, style = (">", "") if row.commented else (" ", "dim")
        yield [Span(f"  {mark} {number} │ ", "dim"), Span(row.text, style)]
    for said in thread.comments:
        yield from _said(said, "", width)


def quickfix(change: CommentedChange, root: str) -> Iterator[str]:
    """Yield a line for each thread, in the `path:line:column:` form that editors read."""
    for thread in change.threads:
        where, first, last = thread.location, thread.comments[0], thread.comments[-1]
        start = place(where, root) + ("" if where.line or where.near else ":1")
        said = (
            f"{one.author}: {' '.join(one.body.split())}" for one in dict.fromkeys([first, last])
        )
        note = f" ({caveat(where)})" if caveat(where) else ""
        yield f"{start}:1: [{thread.id}]{note} {' | '.join(said)}"


def _said(said: Said, verb: str, width: int) -> Iterator[Spans]:
    """Yield the lines that show one comment. Prose is wrapped, and code is not."""
    who, indent = [Span("  "), Span(f"{said.author}{verb}: ", "bold", said.url)], [Span("    ")]
    fence = ""
    for at, line in enumerate(said.body.strip().split("\n")):
        is_edge = line.lstrip().startswith(("```", "~~~"))
        if not (is_edge or fence or line.startswith(" ")) and line.strip():
            yield from hanging(indent if at else who, Span(line), width)
        else:
            yield from [] if at else [who]
            yield [
                *indent,
                Span(line, "dim" if is_edge else "green" if "suggestion" in fence else ""),
            ]
        if is_edge:
            fence = "" if fence else line
