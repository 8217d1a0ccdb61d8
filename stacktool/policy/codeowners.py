"""Finds who owns a path, by GitHub's reading of CODEOWNERS.

Trying each rule on each path is too slow for a large repository. The rules are merged into one tree
of path segments, and a path walks all the branches that fit it at once.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from stacktool.policy.files import STRAY_BYTE, tidy
from stacktool.policy.globs import Glob, matches, name_glob
from stacktool.values import Value, replace

CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
"""The places where GitHub looks for the file. Only the first that exists counts."""

_LINE = re.compile(r"\s*((?:\\.|[^\s#])(?:\\.|\S)*)([^#]*)")


class OwnerRule(Value, frozen=True):
    """One line of CODEOWNERS."""

    line: int
    pattern: str
    owners: tuple[str, ...]
    """As written: `@login`, `@org/team`, an e-mail address, or a mistake. Empty for unowned."""


class _Node:
    """A place in the tree of patterns. `line` is that of the last rule whose pattern ends here."""

    __slots__ = ("deep", "lengths", "line", "literal", "repeats", "wild")

    def __init__(self, *, repeats: bool = False) -> None:
        self.repeats = repeats
        self.line = 0
        self.deep: _Node | None = None
        self.literal: dict[str, _Node] = {}
        # Each glob is filed under its longest literal run, so a name tries only those it holds.
        self.wild: dict[str, dict[Glob, _Node]] = {}
        self.lengths: frozenset[int] = frozenset()

    def grow(self, segment: str) -> "_Node":
        """Return the child for the next segment of a pattern, and add it if it is new."""
        if segment == "**":
            self.deep = self.deep or _Node(repeats=True)
            return self.deep
        if not ("*" in segment or "?" in segment or "\\" in segment):
            return self.literal.get(segment) or self.literal.setdefault(segment, _Node())
        glob = name_glob(segment)
        run = max((token for token in glob if isinstance(token, str)), key=len, default="")
        self.lengths |= {len(run)}
        return self.wild.setdefault(run, {}).setdefault(glob, _Node())

    def follow(self, name: str) -> Iterator["_Node"]:
        """Yield the nodes that a file or folder called `name` leads to from this one."""
        if self.repeats:
            yield self
        if name in self.literal:
            yield self.literal[name]
        runs = {name[at : at + size] for size in self.lengths for at in range(len(name) - size + 1)}
        for run in runs & self.wild.keys():
            yield from (node for glob, node in self.wild[run].items() if matches(glob, name))


class CodeOwners:
    """A parsed CODEOWNERS file."""

    def __init__(self, text: str, path: str = CODEOWNERS_PATHS[0]) -> None:
        """Parse the text of a CODEOWNERS file, whose `path` is kept for messages."""
        self.path = path
        self._rules: dict[int, OwnerRule] = {}
        root = _Node()
        for number, line in enumerate(tidy(text).split("\n"), 1):
            if found := _LINE.match(line):
                owners = tuple(found[2].replace(",", " ").split())
                self._rules[number] = OwnerRule(number, found[1], owners)
                node = root
                # A rule must not stop guarding its files because one letter cannot be read.
                for segment in _segments(found[1].replace(STRAY_BYTE, "?")):
                    node = node.grow(segment)
                node.line = number
        self._folders = {"": _with_deep([root])}

    @property
    def rules(self) -> Iterable[OwnerRule]:
        """The rules, in the order of the file."""
        return self._rules.values()

    @property
    def names(self) -> set[str]:
        """Every owner that the file names, as it is written there."""
        return {name for rule in self.rules for name in rule.owners}

    def pass_over(self, names: Collection[str]) -> None:
        """Remove these owners from every rule, as GitHub does with those who cannot write.

        A rule that is left without owners still matches, and leaves its files unowned.
        """
        for line, rule in self._rules.items():
            self._rules[line] = replace(
                rule, owners=tuple(n for n in rule.owners if n not in names)
            )

    def rule_for(self, path: str) -> OwnerRule | None:
        """Return the rule that decides who owns `path`, which is the last one that matches it.

        None if no rule does.
        """
        *folders, name = path.split("/")
        nodes, walked = self._folders[""], ""
        for folder in folders:
            walked += f"{folder}/"
            if walked not in self._folders:
                self._folders[walked] = _step(nodes, folder)
            nodes = self._folders[walked]
        return self._rules.get(max((node.line for node in _step(nodes, name)), default=0))

    def owned(self, paths: Iterable[str]) -> dict[OwnerRule, list[str]]:
        """Group those of `paths` that have owners by the rule that names their owners."""
        found: dict[OwnerRule, list[str]] = {}
        for path in paths:
            if (rule := self.rule_for(path)) and rule.owners:
                found.setdefault(rule, []).append(path)
        return found


def _segments(pattern: str) -> list[str]:
    """Split a CODEOWNERS pattern at its slashes, and add the wildcards that it only implies.

    In the result, `**` always means zero or more whole segments.
    """
    segments = pattern.removeprefix("/").removesuffix("/").split("/")
    if len(segments) == 1 and not pattern.startswith("/"):
        segments.insert(0, "**")
    if segments[-1] == "**" or pattern.endswith("/"):
        return [*segments, "*", "**"]
    # Unlike in gitignore, `docs/*` does not reach into the folders that it matches.
    return segments if segments[-1] == "*" else [*segments, "**"]


def _step(nodes: Iterable[_Node], name: str) -> set[_Node]:
    """Return all the nodes that one more segment of a path leads to from `nodes`."""
    return _with_deep(child for node in nodes for child in node.follow(name))


def _with_deep(nodes: Iterable[_Node]) -> set[_Node]:
    """Return `nodes` and the `**` nodes after them, since `**` can match no segment."""
    found = set()
    for node in nodes:
        found.add(node)
        while node.deep:
            node = node.deep
            found.add(node)
    return found
