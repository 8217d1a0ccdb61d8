"""What the bot says to a command: as plain text for the terminal, and as a comment.

Titles, reasons and check names are other people's text. Whatever they hold, each stays on its own
line and pings nobody, and the marker is believed only at the very start of a comment.
"""

import re
from collections.abc import Iterable
from typing import Literal

from stacktool.bot.comments.syntax import USAGE
from stacktool.errors import Refused, StacktoolError
from stacktool.policy.verdicts import listing
from stacktool.stack.markdown import inert
from stacktool.values import Value
from stacktool.workspace.bot_state import marker

AnswerStatus = Literal["waiting", "failed", "done", "refused"]

_PIECE = re.compile(
    r"(?P<code>(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))"
    r"|(?P<url>https?://[\w./%?=&#:+~-]*[\w/])|(?P<pull>#[0-9]+\b)|[^\s`#]+|`+|#",
    re.ASCII,
)
_MAX_LINES = 60
_MAX_CHARACTERS = 600


class Quoted(str):
    """Someone's words, in which not even code or a link is honoured."""


AnswerLine = str | tuple[str, ...]


class Answer(Value, frozen=True):
    status: AnswerStatus
    """`failed` is a fault that the next tick tries again."""
    headline: str
    details: tuple[AnswerLine, ...] = ()
    advice: str = ""
    cause: str | None = None
    """Why a request left the queue without landing."""

    @property
    def is_final(self) -> bool:
        return self.status in ("done", "refused")

    @property
    def plain_details(self) -> tuple[str, ...]:
        return tuple("".join(line) for line in self.details)

    def comment(self, command: int) -> str:
        return f"{marker(command, is_final=self.is_final)}\n{self.markdown}"

    @property
    def markdown(self) -> str:
        bullets = [f"* {_markdown(line)}" for line in self.details[:_MAX_LINES]]
        if len(self.details) > _MAX_LINES:
            bullets.append(f"* and {len(self.details) - _MAX_LINES} more")
        blocks = [_markdown(self.headline), "\n".join(bullets), _markdown(self.advice)]
        return "\n\n".join(filter(None, blocks))


class Stopped(Refused):
    """A refusal with a `cause`, by which the server counts the requests that end."""

    def __init__(
        self, cause: str, message: str, *, details: Iterable[str] = (), hint: str = ""
    ) -> None:
        super().__init__(message, details=details, hint=hint)
        self.cause = cause


def from_error(status: AnswerStatus, lead: str, error: StacktoolError) -> Answer:
    hint = "" if error.is_for_terminal else error.hint
    stop = "" if error.message.endswith("?") else "."
    cause = error.cause if isinstance(error, Stopped) else None
    return Answer(status, f"{lead}: {error.message}{stop}", error.details, hint, cause)


def numbered(numbers: Iterable[int]) -> str:
    return listing([f"#{number}" for number in dict.fromkeys(numbers)], limit=10)


def linked(commit: str) -> str:
    """The forge makes a link of this, and it is long enough to be unique in any repository."""
    return commit[:12]


def usage_lines(name: str) -> tuple[AnswerLine, ...]:
    return tuple((_Mention(f"`@{name} {usage}`"), f" {does}") for usage, does in USAGE.items())


class _Mention(str):
    """The bot's own name in code, left exact so that it can be copied."""


def _markdown(line: AnswerLine) -> str:
    parts: Iterable[str] = [line] if isinstance(line, str) else line
    # At the start of a line, these would open a list.
    return re.sub(r"^ *(?:[0-9]+(?=[.)] )|(?=[-+][- ]))", r"\g<0>\\", "".join(map(_part, parts)))


def _part(text: str) -> str:
    if isinstance(text, _Mention):
        return text
    short = text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
    return inert(short) if isinstance(text, Quoted) else prose(short, links=True)


def prose(text: str, *, links: bool) -> str:
    """A sentence of ours as Markdown. Code stays code, and `links` keeps URLs and `#1` alive."""
    return _PIECE.sub(lambda match: _piece(match, links), re.sub(r"\s+", " ", text))


def _piece(match: re.Match[str], links: bool) -> str:
    if match["code"]:
        return re.sub("@|<(?=!)", "\\g<0>\u200b", match[0])
    if not links:
        return inert(match[0])
    if match["url"]:
        return f"<{match[0]}>"
    return match["pull"] or inert(match[0])
