"""The `[bot]` table of the team's policy."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from stacktool.errors import UsageError
from stacktool.policy.freezes import Freeze
from stacktool.policy.toml import BadValue, parse_tables
from stacktool.stack.durations import parse_duration
from stacktool.stack.markdown import code
from stacktool.stack.slots import Layout

# The keys of `[bot]` that set up the chores. Only the report runs unasked.


LONGEST_LABEL = 50

Days = Annotated[int, msgspec.Meta(ge=1, le=36_500, description="a number of days, 1 or more")]
Pattern = Annotated[str, msgspec.Meta(pattern=r"\S", description="a pattern in quotes")]
ReportLink = Annotated[
    str,
    msgspec.Meta(
        pattern=r"\Ahttps?://[^\s<>]+\Z",
        description='a URL without spaces, such as "https://ci.example.com/pull/{number}"',
    ),
]
Subscriber = Annotated[
    str,
    msgspec.Meta(
        pattern=r"\A@?[\w-]+(/[\w.-]+)?\Z", description="a login or an org/team in quotes"
    ),
]


class StalePolicy(msgspec.Struct, frozen=True, kw_only=True):
    days: Days
    close_after: Days | None = None
    """None never closes."""
    label: str = "stale"
    exempt_labels: tuple[Pattern, ...] = ()

    def __post_init__(self) -> None:
        _check_label(self.label, "label")


class ChoresPolicy(msgspec.Struct, frozen=True, kw_only=True):
    report: bool = True
    links: Mapping[str, ReportLink] = {}
    retry: tuple[Pattern, ...] = ()
    labels: Mapping[str, tuple[Pattern, ...]] = {}
    title_labels: Mapping[str, tuple[Pattern, ...]] = {}
    reviewers: bool = False
    cc: Mapping[str, tuple[Subscriber, ...]] = {}
    stale: StalePolicy | None = None

    def __post_init__(self) -> None:
        for title, link in self.links.items():
            if unknown := re.search(r"\{(?!number\}|sha\})[^}]*\}?", link):
                advice = f"a link can hold `{{number}}` and `{{sha}}`, but not `{unknown[0]}`."
                raise BadValue(advice, "links", title)
        for label in self.labels:
            _check_label(label, "labels", label)
        for label, patterns in self.title_labels.items():
            _check_label(label, "title_labels", label)
            for pattern in patterns:
                if problem := expression_problem(pattern):
                    raise BadValue(problem, "title_labels", label)


def label_problem(label: str) -> str | None:
    fits = 0 < len(label) <= LONGEST_LABEL and label == label.strip()
    return None if fits else f"a label has 1 to {LONGEST_LABEL} characters, and no outer spaces."


def expression_problem(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        return f"{code(pattern)} is not a regular expression: {error}."
    return None


def _check_label(label: str, *keys: str) -> None:
    if problem := label_problem(label):
        raise BadValue(problem, *keys)


Parallel = Annotated[int, msgspec.Meta(ge=1, le=16, description="a whole number from 1 to 16")]
# The forge takes a comma as "and" in a search by label.
Label = Annotated[str, msgspec.Meta(pattern=r"\A[^,]+\Z", description="a label without a comma")]


class BotPolicy(ChoresPolicy, frozen=True, kw_only=True):
    name: str = "stacktool"
    queue: Literal["direct", "batch"] = "direct"
    parallel: Parallel = 1
    timeout: str = "4h"
    freeze_label: Label | None = None
    freezes: Mapping[str, Freeze] = {}
    force_by: tuple[Subscriber, ...] | None = None
    """None lets everyone with write access use `merge -f`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,38}", self.name, re.ASCII):
            raise BadValue(
                '`name` must be like a login, without the @, such as "mergebot".', "name"
            )
        try:
            parse_duration(self.timeout)
        except UsageError:
            raise BadValue('`timeout` must be a time such as "90m" or "4h".', "timeout") from None

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout)


# The team's policy. It comes from trunk, and can name neither a host nor a program.
#
# Every submit reads it, so this module imports little.


GHSTACK_DIRECT = ".github/ghstack_direct"
LABELER_PATH = ".github/labeler.yml"
POLICY_PATH = ".github/stacktool.toml"

Count = Annotated[int, msgspec.Meta(ge=0, description="a whole number, 0 or more")]
Name = Annotated[str, msgspec.Meta(pattern=r"\S", description="a name in quotes")]

# git's own rules for a part of a branch name, kept to characters that need no quoting anywhere.
_REF_COMPONENT = re.compile(r"(?!.*\.\.)\w[\w.-]*(?<!\.)(?<!\.lock)")


class SubmitPolicy(msgspec.Struct, frozen=True, kw_only=True):
    layout: Layout | None = None
    table: Literal["list", "grid"] = "list"
    branch_prefix: str = "gh"
    native: bool = False

    def __post_init__(self) -> None:
        if not _REF_COMPONENT.fullmatch(self.branch_prefix):
            raise BadValue(
                '`branch_prefix` must be one part of a branch name, without a slash, such as "gh".',
                "branch_prefix",
            )


class LandPolicy(msgspec.Struct, frozen=True, kw_only=True):
    method: Literal["auto", "merge", "push", "queue"] = "auto"
    via: Literal["self", "bot"] = "self"
    trailers: Literal["git", "pytorch"] = "git"
    approvals: Count | None = None
    """None when unset: `land` then asks for none, and the bot for one."""
    approvals_cover: Literal["any-revision", "same-patch"] = "any-revision"
    code_owners: bool = False
    required_checks: tuple[Name, ...] = ()
    unstable_checks: tuple[Name, ...] = ()
    excuse_broken_trunk: bool = False
    blocking_labels: tuple[Name, ...] = ()
    required_labels: tuple[Name, ...] = ()
    phabricator: Literal["refuse", "allow"] = "refuse"


_NO_BOT = BotPolicy()


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    submit: SubmitPolicy = msgspec.field(default_factory=SubmitPolicy)
    land: LandPolicy = msgspec.field(default_factory=LandPolicy)
    bot: BotPolicy = msgspec.field(default_factory=lambda: _NO_BOT)

    @property
    def has_bot(self) -> bool:
        """Whether the file says so, if only with an empty `[bot]`."""
        return self.bot is not _NO_BOT or self.land.via == "bot"


def parse_policy(text: str | None) -> Policy:
    """None is a repository without the file."""
    return parse_tables(text, Policy, POLICY_PATH) if text else Policy()
