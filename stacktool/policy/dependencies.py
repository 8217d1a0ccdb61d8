"""Reads and enforces `Depends-On:` lines, which hold a change back until another has landed."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from stacktool.policy.verdicts import Reason
from stacktool.stack import markdown
from stacktool.stack.links import NumberOf
from stacktool.stack.notation import GITHUB, Notation
from stacktool.values import Value

Reference = int | str
"""The number of a pull request here, or the words that name one elsewhere."""

_LINE = re.compile(r"^ {0,3}(?:[-*+] +)?\**depends[- ]on\**[ \t]*:(.*)", re.I | re.M)
_URL = r"(?P<url>https?://[^\s,<>()\[\]]*[^\s,<>()\[\].;*])"
_PROJECT = r"(?<![\w./-])(?P<project>[\w.-]+/[\w.-]+)?"
_NEAR_LINE = re.compile(
    r"^[ \t]*(?:(?:[-*+]|\d+[.)]|#+) +(?:\[[ xX]\] +)?)?[*_`]*"
    r"(?:depend(?:s|ent|ing)?[-_ ]*(?:up)?on|depends|dependenc(?:y|ies)(?=\W*:)|blocked[-_ ]by)"
    r"(?![a-z])(.*(?:\n[ \t]*[-*+] .*)*)",
    re.I | re.M,
)
_PULL = re.compile(r"#[0-9]{1,9}\b|/pulls?/[0-9]{1,9}\b|^[^\w\n]*[0-9]{1,9}[^\w\n]*$", re.M)


class Prerequisite(Value, frozen=True):
    """The state of a pull request that another one depends on."""

    landed: bool = False
    open: bool = True
    needs: tuple[int, ...] = ()
    """The pull requests that this one waits for: its own prerequisites, and the change below it."""


def depends_on(
    description: str, project: str, number_of: NumberOf, notation: Notation = GITHUB
) -> tuple[Reference, ...]:
    """Return the pull requests that the `Depends-On:` lines of a description name.

    `project` is this repository's `OWNER/NAME`.
    """
    pattern = rf"{_URL}|{_PROJECT}{notation.reference_pattern}\b"
    found: list[Reference] = []
    for value in _LINE.findall(_prose(description)):
        if re.fullmatch(r"[0-9]{1,9}", value.strip()):
            found.append(int(value))
        for match in re.finditer(pattern, value):
            if match["url"]:
                found.append(number_of(match["url"]) or match["url"])
            elif (match["project"] or project).casefold() == project.casefold():
                found.append(int(match[3]))
            else:
                found.append(match[0])
    return tuple(dict.fromkeys(found))


def near_misses(body: str) -> tuple[str, ...]:
    """Return a note for each prerequisite that a description names in the wrong words.

    Such a line, like "blocked by #7", holds nothing back.
    """
    prose = _prose(body)
    declared = set(_pull_numbers("\n".join(_LINE.findall(prose))))
    missed = (
        n for value in _NEAR_LINE.findall(prose) for n in _pull_numbers(value) if n not in declared
    )
    return tuple(
        f"Its description seems to name #{number} as a prerequisite, but only a line such as "
        f"`Depends-On: #{number}` holds it back."
        for number in dict.fromkeys(missed)
    )


def _prose(body: str) -> str:
    """Return a description without its comments and code, or nothing if it mentions no dependency.

    Templates show the syntax of `Depends-On:` in comments and code blocks.
    """
    if not re.search("depend|blocked", body, re.IGNORECASE):
        return ""
    return markdown.without_comments(markdown.without_code(body))


def _pull_numbers(text: str) -> list[int]:
    """Return the pull requests that a text mentions, by `#N`, a URL or a bare number."""
    return [int(re.sub(r"\D", "", found)) for found in _PULL.findall(text)]


def dependency_reasons(
    number: int,
    references: Sequence[Reference],
    below: Sequence[int],
    known: Mapping[int, Prerequisite],
) -> Iterator[Reason]:
    """Yield a reason for each of `references` that keeps the pull request `number` from landing.

    `known` has the state of each prerequisite. The changes `below` land first in any case.
    """
    for reference in references:
        if isinstance(reference, str):
            yield Reason(
                "dependency",
                f"It depends on {reference}, which is not a pull request of this repository.",
                "Once that has landed, remove it from the `Depends-On:` line.",
            )
        elif reference not in known:
            yield Reason(
                "dependency",
                f"It depends on #{reference}, and there is no such pull request.",
                "Correct the `Depends-On:` line.",
            )
        elif known[reference].landed or reference in below:
            continue
        elif path := _dependency_chain(reference, number, known):
            yield Reason(
                "dependency-cycle",
                f"It depends on itself: {' → '.join(f'#{step}' for step in (number, *path))}.",
                "Remove one of the `Depends-On:` lines.",
            )
        elif known[reference].open:
            yield Reason(
                "dependency",
                f"It depends on #{reference}, which has not landed.",
                f"Land that first: `stacktool land {reference}`.",
            )
        else:
            yield Reason(
                "dependency",
                f"It depends on #{reference}, which was closed without landing.",
                f"Reopen and land #{reference}, or remove it from the `Depends-On:` line.",
            )


def _dependency_chain(start: int, goal: int, known: Mapping[int, Prerequisite]) -> tuple[int, ...]:
    """Return the shortest chain of unlanded prerequisites from `start` to `goal`. Empty if none."""
    paths: deque[tuple[int, ...]] = deque([(start,)])
    seen = {start}
    while paths:
        path = paths.popleft()
        if path[-1] == goal:
            return path
        step = known.get(path[-1])
        for following in step.needs if step and not step.landed else ():
            if following not in seen:
                seen.add(following)
                paths.append((*path, following))
    return ()
