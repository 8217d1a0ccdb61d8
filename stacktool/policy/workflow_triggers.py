"""When a GitHub Actions workflow starts: the `on` key of its file, and its branch filters."""

import re
from collections.abc import Mapping, Sequence

from stacktool.policy.files import broken, tidy
from stacktool.values import Value

WORKFLOWS_PATH = ".github/workflows"

_TOKEN = re.compile(r"\*+|\[[^\]]+\]|\\.|[?+]+|.")
_RANGES = re.compile(r"\[(?:[A-Za-z0-9](?:-[A-Za-z0-9])?)+\]")


class Trigger(Value, frozen=True):
    branches: tuple[str, ...] | None = None
    ignored: tuple[str, ...] = ()

    def starts_for(self, branch: str) -> bool:
        is_listed = self.branches is None or _selects(self.branches, branch)
        return is_listed and not _selects(self.ignored, branch)


def parse_triggers(text: str, path: str) -> dict[str, Trigger]:
    """By event."""
    import yaml

    try:
        # Any other loader reads the key `on` as true.
        root = yaml.load(tidy(text), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise broken(path, mark.line + 1 if mark else None, "this is not valid YAML.") from None
    events = root.get("on") if isinstance(root, dict) else None
    if not events:
        raise broken(path, None, "this workflow has no `on` key.")
    if isinstance(events, dict):
        return {event: _trigger(filters) for event, filters in events.items()}
    return dict.fromkeys(_names(events), Trigger())


def _trigger(filters: object) -> Trigger:
    if not isinstance(filters, Mapping):
        return Trigger()
    if "branches" in filters:
        return Trigger(branches=_names(filters["branches"]))
    if "branches-ignore" in filters:
        return Trigger(ignored=_names(filters["branches-ignore"]))
    # A push filter that names only tags leaves out every branch.
    return Trigger(branches=() if {"tags", "tags-ignore"} & filters.keys() else None)


def _names(value: object) -> tuple[str, ...]:
    return tuple(v for v in (value if isinstance(value, list) else [value]) if isinstance(v, str))


def _selects(patterns: Sequence[str], branch: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` says no."""
    matching = (p for p in reversed(patterns) if _matches(p.removeprefix("!"), branch))
    return not next(matching, "!").startswith("!")


def _matches(pattern: str, branch: str) -> bool:
    """Unlike in a glob, `?` and `+` repeat the character before them."""
    parts: list[str] = []
    for token in _TOKEN.findall(pattern):
        if token[0] == "*":
            parts.append("[^/]*" if token == "*" else ".*")
        elif token[0] in "?+" and parts:
            parts[-1] = f"(?:{parts[-1]}){token[0]}"
        else:
            parts.append(token if _RANGES.fullmatch(token) else re.escape(token.removeprefix("\\")))
    try:
        return re.fullmatch("".join(parts), branch) is not None
    except re.error:
        return False  # A range that runs backwards.
