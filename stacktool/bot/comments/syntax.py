"""Finds the bot's command in a comment, and parses it.

Only what the page shows as the author's own plain text counts. So the comment is parsed as
Markdown, and a line in a quote, a list, code or HTML is never a command.
"""

import argparse
import difflib
import re
import secrets
import shlex
from typing import NoReturn

from stacktool.errors import UsageError
from stacktool.values import Value
from stacktool.workspace.bot_state import Priority

USAGE = {
    "merge": "Land this change and all below it, once reviews and checks pass.",
    "merge -i": "The same, excusing the checks that fail now.",
    'merge -f "REASON"': "Skip the checks and the queue, but not the approvals.",
    "merge -r": "Rebase first.",
    "merge --priority high": "Go ahead of all that is not being tested yet.",
    "rebase [-b BRANCH]": "Rebase onto trunk, or onto a branch that trails it.",
    'revert -m "REASON" [-c CLASS]': "Revert this change and the landed ones stacked on it.",
    "cherry-pick --onto BRANCH": "Open a backport of this change, once it has landed.",
    "cancel": "Withdraw every request that would land this change.",
    "status": "Say what keeps this change and those below it from landing.",
    "queue": "Show the queue.",
    'queue pause -m "REASON"': "Hold the queue, except for reverts and `merge -f`.",
    "queue resume": "Let it go on.",
    "label NAME...": "Add labels.",
    "help": "Show this list.",
}
_VERBS = tuple(dict.fromkeys(usage.split()[0] for usage in USAGE))
_OPEN_TO_ALL = ("status", "help", "queue")
_MAX_MENTIONS = 200
_MAX_TYPOS = 3
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u00a0", '"" ')
_CONTAINER = re.compile(r"<(/?)(?:blockquote|code|details|pre)\b", re.IGNORECASE)


class Mistyped(UsageError):
    """The comment addresses the bot, but is not a valid command."""


class Command(Value, frozen=True):
    """A parsed command: its verb, and the values of its flags."""

    verb: str
    reason: str | None = None
    ignore_current: bool = False
    rebase: bool = False
    branch: str | None = None
    classification: str | None = None
    labels: tuple[str, ...] = ()
    priority: str | None = None
    action: str | None = None
    """`pause` or `resume`, for the `queue` command."""

    @property
    def needs_write(self) -> bool:
        """Whether only people with write access may give the command."""
        return self.verb not in _OPEN_TO_ALL or self.action is not None

    @property
    def is_forced(self) -> bool:
        """Whether the command is `merge -f`, which skips the checks."""
        return self.verb == "merge" and self.reason is not None

    @property
    def is_urgent(self) -> bool:
        """Whether the command goes to the front of the queue, and through a freeze or a pause."""
        return self.is_forced or self.verb == "revert"

    @property
    def rank(self) -> Priority:
        """The priority that the command has in the queue."""
        if self.is_urgent:
            return "forced" if self.is_forced else "revert"
        return "high" if self.priority == "high" else "normal"


def command_lines(body: str, name: str) -> list[str]:
    """Return what follows `@name` on each line of a comment's plain text that starts with it."""
    mention = rf"^( *)@{re.escape(name)}(?:\[bot\])?(?!\S)"
    return _in_plain_text(body, mention) if f"@{name.lower()}" in body.lower() else []


def near_miss(body: str, name: str) -> str | None:
    """Return the command that a comment probably meant, if it misspells or misplaces `@name`."""
    verb = rf"(?=(?:{'|'.join(_VERBS)})\b)"
    own = rf"@{re.escape(name)}(?:\[bot\])?(?![\w-])"
    mentions = [rf"^( *){own}[:,;.!]+ *", rf"(?<![\w/`])(){own}[:,;.! ]+(?:please,? +)?{verb}"]
    # A name that holds the bot's whole name is somebody else's.
    for typo in re.findall(rf"(?im)^ *@([\w-]{{1,39}})[:, ]+{verb}", body)[:_MAX_TYPOS]:
        is_close = difflib.get_close_matches(typo.lower(), [name.lower()], cutoff=0.85)
        if is_close and name.lower() not in typo.lower():
            mentions.append(rf"^( *)@{typo}[:, ]+{verb}")
    found = (rest for mention in mentions for rest in _in_plain_text(body, mention))
    return next(found, None)


def _in_plain_text(body: str, pattern: str) -> list[str]:
    """Return the rest of the line after each match of `pattern` outside quotes, lists and code.

    The pattern has one group: the part of the match that stays in place while Markdown is parsed.
    """
    mention = re.compile(rf"{pattern}(?=(.*))", re.I | re.M)
    if not mention.search(body):
        return []
    from markdown_it import MarkdownIt

    rests: list[str] = []
    # Each mention becomes a word that no comment can spell, to be looked for after parsing.
    word = f"x{secrets.token_hex(8)}x"

    def mark(match: re.Match[str]) -> str:
        """Remember the rest of the mention's line, and return the word that stands in for it."""
        rests.append(match[2].strip())
        return f"{match[1]}{word}{len(rests) - 1}{word}"

    shown, depth = "", 0
    for block in MarkdownIt().parse(mention.sub(mark, body, count=_MAX_MENTIONS)):
        for token in block.children or [block]:
            if token.type in ("html_block", "html_inline"):
                for closes in _CONTAINER.findall(token.content):
                    depth = max(depth - 1, 0) if closes else depth + 1
            elif token.type == "text" and block.level == 1 and not depth:
                shown += f"\n{token.content}"
    marks = set(re.findall(f"{word}([0-9]+){word}", shown))
    return [rest for index, rest in enumerate(rests) if str(index) in marks]


def parse_command(lines: list[str]) -> Command:
    """Parse the result of `command_lines`. Raises `Mistyped` unless it is one valid command."""
    if len(lines) > 1:
        raise Mistyped("a comment can hold only one command")
    try:
        verb, *words = shlex.split(lines[0].translate(_STRAIGHT_QUOTES)) or ["help"]
    except ValueError:
        raise Mistyped("a quote is not closed") from None
    if verb.lower() not in _VERBS:
        nearest = difflib.get_close_matches(verb.lower()[:40], _VERBS, n=1)
        guess = f". Did you mean `{nearest[0]}`?" if nearest else ""
        raise Mistyped(f"that is not a command{guess}")
    fields = vars(_parser(verb.lower()).parse_args(words))
    if any(isinstance(value, str) and not value.strip() for value in fields.values()):
        raise Mistyped("a reason or a name is empty")
    if verb.lower() == "queue" and (fields["action"] == "pause") != bool(fields["reason"]):
        raise Mistyped("`queue pause`, and only that, takes `-m` and a reason")
    labels = tuple(fields.pop("labels", ()))
    return Command(verb.lower(), labels=labels, **fields)


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `Mistyped` where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        raise Mistyped(f"`{self.prog}`: {message}")


class _Once(argparse.Action):
    """Stores a flag's value, and refuses a second one. argparse itself would keep the last."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) not in (None, values):
            parser.error(f"{option_string} is given twice, and a command takes only one")
        setattr(namespace, self.dest, values)


def _parser(verb: str) -> _Parser:
    """Build the parser for the flags of one verb."""
    parser = _Parser(prog=verb, add_help=False, allow_abbrev=False)
    parser.register("action", None, _Once)
    if verb == "merge":
        checks = parser.add_mutually_exclusive_group()
        checks.add_argument("-i", "--ignore-current", action="store_true")
        checks.add_argument("-f", "--force", dest="reason")
        parser.add_argument("-r", "--rebase", action="store_true")
        parser.add_argument("--priority", choices=["high", "normal"], type=str.lower)
    elif verb == "queue":
        parser.add_argument("action", nargs="?", choices=["pause", "resume"], type=str.lower)
        parser.add_argument("-m", "--message", dest="reason")
    elif verb == "rebase":
        parser.add_argument("-b", "--branch")
    elif verb == "revert":
        parser.add_argument("-m", "--message", dest="reason", required=True)
        parser.add_argument("-c", "--classification")
    elif verb == "cherry-pick":
        parser.add_argument("--onto", dest="branch", required=True)
    elif verb == "label":
        parser.add_argument("labels", nargs="+", metavar="NAME")
    return parser
