"""Works out when a workflow of GitHub Actions starts, from the `on` key of its file."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from stacktool.policy.files import broken, tidy
from stacktool.policy.globs import Wild, ends_after
from stacktool.stack.pulls import Check
from stacktool.values import Value

WORKFLOWS_PATH = ".github/workflows"
PULL_EVENTS = ("pull_request", "pull_request_target")

_TOKEN = re.compile(r"\*\*/|\*+|\[[^\][]+\]|\\.|[?+]+|.")
_RANGES = re.compile(r"\[(?:[A-Za-z0-9](?:-[A-Za-z0-9])?)+\]")


class Filter(Value, frozen=True):
    """A trigger's `branches` and `branches-ignore`, or else its `paths` and `paths-ignore`."""

    only: tuple[str, ...] | None = None
    ignored: tuple[str, ...] = ()

    @property
    def is_open(self) -> bool:
        """Whether the filter has no patterns, and so lets everything pass."""
        return self.only is None and not self.ignored

    def admits(self, name: str) -> bool:
        """Tell whether a branch or a path passes the filter."""
        is_listed = self.only is None or _selects(self.only, name)
        return is_listed and not _selects(self.ignored, name)


class Trigger(Value, frozen=True):
    """The filters on one event under a workflow's `on` key."""

    branches: Filter = Filter()
    paths: Filter = Filter()
    types: tuple[str, ...] = ("opened", "synchronize", "reopened")

    def starts_for(self, branch: str, paths: Collection[str] | None = None) -> bool:
        """Tell whether the event starts the workflow for `branch`, and for `paths` if given."""
        is_touched = paths is None or self.paths.is_open or any(map(self.paths.admits, paths))
        return self.branches.admits(branch) and is_touched


class Workflow(Value, frozen=True):
    """The name and the triggers of one workflow file."""

    file: str
    """The name of the file, without its folder."""
    name: str
    triggers: Mapping[str, Trigger]
    """The triggers, by the name of their event."""

    @property
    def on_revisions(self) -> list[Trigger]:
        """The triggers that fire whenever a pull request is opened or gets a new head."""
        found = filter(None, map(self.triggers.get, PULL_EVENTS))
        return [trigger for trigger in found if {"opened", "synchronize"} <= {*trigger.types}]

    def owns(self, check: Check) -> bool:
        """Tell whether a check is a job of this workflow.

        Gitea's Actions report commit statuses that are named `WORKFLOW / JOB (EVENT)`.
        """
        if check.kind == "status":
            return check.name.startswith(f"{self.name} / ")
        return self.file == check.workflow_file or self.name == check.workflow


def parse_workflow(text: str, path: str) -> Workflow:
    """Read a workflow's name and triggers. Raise `UsageError` for bad YAML or no `on` key."""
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
    file = path.rpartition("/")[2]
    filters = events if isinstance(events, dict) else dict.fromkeys(_strings(events))
    triggers = {event: _trigger(settings) for event, settings in filters.items()}
    return Workflow(file, next(iter(_strings(root.get("name"))), file), triggers)


def _trigger(settings: object) -> Trigger:
    """Turn the settings under one event of the `on` key into a `Trigger`."""
    if not isinstance(settings, Mapping):
        return Trigger()
    branches = _filter(settings, "branches")
    # A push filter that names only tags leaves out every branch.
    if branches.is_open and {"tags", "tags-ignore"} & settings.keys():
        branches = Filter(only=())
    types = _strings(settings.get("types")) or Trigger().types
    return Trigger(branches, _filter(settings, "paths"), types)


def _filter(settings: Mapping[str, object], key: str) -> Filter:
    """Read the filter that a trigger's settings give under `key` and under `key-ignore`."""
    only = _strings(settings[key]) if key in settings else None
    return Filter(only, _strings(settings.get(f"{key}-ignore")))


def _strings(value: object) -> tuple[str, ...]:
    """Return the strings in a YAML value, which may be one string or a list of them."""
    return tuple(v for v in (value if isinstance(value, list) else [value]) if isinstance(v, str))


def _selects(patterns: Sequence[str], name: str) -> bool:
    """Tell whether a list of patterns selects `name`. The last match decides, and `!` says no."""
    matching = (p for p in reversed(patterns) if _matches(p.removeprefix("!"), name))
    return not next(matching, "!").startswith("!")


def _matches(pattern: str, name: str) -> bool:
    """Tell whether one filter pattern of Actions matches the whole of `name`.

    Unlike in a glob, `?` and `+` repeat the character before them. An invalid pattern matches
    nothing. A pull request can bring its own patterns, on which a regular expression might never
    end.
    """
    before, ends, last = {0}, {0}, ""
    try:
        for token in _tokens(pattern):
            if last and token[0] == "?":
                ends = ends | before
            elif last and token[0] == "+":
                more = ends
                while more := _ends_after(last, name, more) - ends:
                    ends = ends | more
            elif ends:
                before, ends, last = ends, _ends_after(token, name, ends), token
            else:
                return False
    except re.error:
        return False  # The pattern has a range that runs backwards, such as `[z-a]`.
    return len(name) in ends


@lru_cache(maxsize=256)
def _tokens(pattern: str) -> list[str]:
    """Split a filter pattern into wildcards, ranges, single characters and what repeats them."""
    return _TOKEN.findall(pattern)


def _ends_after(token: str, name: str, starts: set[int]) -> set[int]:
    """Return the positions in `name` at which a token can end, if it begins at any of `starts`."""
    if token == "**/":
        return starts | ends_after("/", name, ends_after(Wild.ANYTHING, name, starts))
    if token[0] == "*":
        return ends_after(Wild.SEGMENT if token == "*" else Wild.ANYTHING, name, starts)
    if _RANGES.fullmatch(token):
        return {at + 1 for at in starts if re.match(token, name[at : at + 1])}
    return ends_after(token.removeprefix("\\"), name, starts)
