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
    """Somebody else's words in an answer.

    They are escaped whole, even their code spans and links.
    """


AnswerLine = str | tuple[str, ...]


class Answer(Value, frozen=True):
    """What the bot has to say to one command: a headline, a list of details, and advice."""

    status: AnswerStatus
    """`done` and `refused` are final. `failed` is a fault, after which the next tick tries again.
    """
    headline: str
    details: tuple[AnswerLine, ...] = ()
    advice: str = ""
    cause: str | None = None
    """Why a request left the queue without landing."""

    @property
    def is_final(self) -> bool:
        """Whether the command is over, so that its reply will not be edited again."""
        return self.status in ("done", "refused")

    @property
    def plain_details(self) -> tuple[str, ...]:
        """The details as plain strings, for the terminal and the bot's state."""
        return tuple("".join(line) for line in self.details)

    def comment(self, command: int) -> str:
        """Return the body of the reply to the comment with the id `command`, marker included."""
        return f"{marker(command, is_final=self.is_final)}\n{self.markdown}"

    @property
    def markdown(self) -> str:
        """The answer as escaped Markdown, with a long list of details cut short."""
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
    """Turn an error into an answer whose headline is `lead`, followed by the error's message."""
    hint = "" if error.is_for_terminal else error.hint
    stop = "" if error.message.endswith("?") else "."
    cause = error.cause if isinstance(error, Stopped) else None
    return Answer(status, f"{lead}: {error.message}{stop}", error.details, hint, cause)


def pull_list(numbers: Iterable[int]) -> str:
    """Return pull request numbers as a phrase, such as "#1, #2 and #3", naming at most ten."""
    return listing([f"#{number}" for number in dict.fromkeys(numbers)], limit=10)


def short_link(commit: str) -> str:
    """Abbreviate a commit id to twelve digits, which the forge shows as a link to the commit."""
    return commit[:12]


def usage_lines(name: str) -> tuple[AnswerLine, ...]:
    """Return one line of help for each command, as it is typed for the bot called `name`."""
    return tuple((_Mention(f"`@{name} {usage}`"), f" {does}") for usage, does in USAGE.items())


class _Mention(str):
    """The bot's own name in code, left exact so that it can be copied."""


def _markdown(line: AnswerLine) -> str:
    """Render one line of an answer as Markdown that pings nobody and opens no list."""
    parts: Iterable[str] = [line] if isinstance(line, str) else line
    # At the start of a line, these would open a list.
    return re.sub(r"^ *(?:[0-9]+(?=[.)] )|(?=[-+][- ]))", r"\g<0>\\", "".join(map(_part, parts)))


def _part(text: str) -> str:
    """Shorten and escape one piece of a line, as far as its kind of text requires."""
    if isinstance(text, _Mention):
        return text
    short = text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
    return inert(short) if isinstance(text, Quoted) else prose(short, links=True)


def prose(text: str, *, links: bool) -> str:
    """Escape one of stacktool's own sentences as Markdown, on one line.

    Code spans stay code. With `links`, URLs and references such as `#1` stay links.
    """
    return _PIECE.sub(lambda match: _piece(match, links), re.sub(r"\s+", " ", text))


def _piece(match: re.Match[str], links: bool) -> str:
    """Escape one word, code span, URL or reference that `prose` has matched."""
    if match["code"]:
        return re.sub("@|<(?=!)", "\\g<0>\u200b", match[0])
    if not links:
        return inert(match[0])
    if match["url"]:
        return f"<{match[0]}>"
    return match["pull"] or inert(match[0])
