"""The team's policy in `.github/stacktool.toml`: its tables, their keys and their defaults.

The file comes from trunk, and can name neither a host nor a program. Every submit reads it, so this
module imports little.
"""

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

GHSTACK_DIRECT = ".github/ghstack_direct"
LABELER_PATH = ".github/labeler.yml"
POLICY_PATH = ".github/stacktool.toml"

Count = Annotated[int, msgspec.Meta(ge=0, description="a whole number, 0 or more")]
Name = Annotated[str, msgspec.Meta(pattern=r"\S", description="a name in quotes")]

# git's own rules for a part of a branch name, kept to characters that need no quoting anywhere.
_REF_COMPONENT = re.compile(r"(?!.*\.\.)\w[\w.-]*(?<!\.)(?<!\.lock)")


class SubmitPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The table `[submit]`: how the team's stacks are laid out."""

    layout: Layout | None = None
    table: Literal["list", "grid"] = "list"
    branch_prefix: str = "gh"
    native: bool = False

    def __post_init__(self) -> None:
        """Refuse a `branch_prefix` that cannot be one part of a branch name."""
        if not _REF_COMPONENT.fullmatch(self.branch_prefix):
            raise BadValue(
                '`branch_prefix` must be one part of a branch name, without a slash, such as "gh".',
                "branch_prefix",
            )


class LandPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The table `[land]`: how changes land, and what they need beyond trunk's own rules."""

    method: Literal["auto", "merge", "push", "queue"] = "auto"
    via: Literal["self", "bot"] = "self"
    trailers: Literal["git", "pytorch"] = "git"
    approvals: Count | None = None
    """How many approvals a change needs. If unset, `land` asks for none, and the bot for one."""
    approvals_cover: Literal["any-revision", "same-patch"] = "any-revision"
    code_owners: bool = False
    required_checks: tuple[Name, ...] = ()
    unstable_checks: tuple[Name, ...] = ()
    excuse_broken_trunk: bool = False
    blocking_labels: tuple[Name, ...] = ()
    required_labels: tuple[Name, ...] = ()
    phabricator: Literal["refuse", "allow"] = "refuse"


# The table `[bot]`.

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
    """The table `[bot.stale]`: when an idle pull request is labelled, and when it is closed."""

    days: Days
    close_after: Days | None = None
    """The days from the label to the closing. None never closes a pull request."""
    label: str = "stale"
    exempt_labels: tuple[Pattern, ...] = ()

    def __post_init__(self) -> None:
        """Refuse a `label` that the forge would not take."""
        _check_label(self.label, "label")


class ChoresPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """The keys of `[bot]` that set up the chores. Only the report runs unasked."""

    report: bool = True
    links: Mapping[str, ReportLink] = {}
    retry: tuple[Pattern, ...] = ()
    labels: Mapping[str, tuple[Pattern, ...]] = {}
    title_labels: Mapping[str, tuple[Pattern, ...]] = {}
    reviewers: bool = False
    cc: Mapping[str, tuple[Subscriber, ...]] = {}
    stale: StalePolicy | None = None

    def __post_init__(self) -> None:
        """Refuse a link with an unknown placeholder, a bad label, or a bad regular expression."""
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
    """Return what is wrong with the name of a label, as a sentence, or None if it is valid."""
    fits = 0 < len(label) <= LONGEST_LABEL and label == label.strip()
    return None if fits else f"a label has 1 to {LONGEST_LABEL} characters, and no outer spaces."


def expression_problem(pattern: str) -> str | None:
    """Return what is wrong with a regular expression, as a sentence, or None if it is valid."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        return f"{code(pattern)} is not a regular expression: {error}."
    return None


def _check_label(label: str, *keys: str) -> None:
    """Raise `BadValue`, blaming the setting at `keys`, if `label` is no valid label."""
    if problem := label_problem(label):
        raise BadValue(problem, *keys)


Parallel = Annotated[int, msgspec.Meta(ge=1, le=16, description="a whole number from 1 to 16")]
# The forge takes a comma as "and" in a search by label.
Label = Annotated[str, msgspec.Meta(pattern=r"\A[^,]+\Z", description="a label without a comma")]


CheckNames = Annotated[
    tuple[Name, ...],
    msgspec.Meta(min_length=1, description='a list of one or more checks, such as ["test"]'),
]
Globs = Annotated[
    tuple[Pattern, ...],
    msgspec.Meta(min_length=1, description='a list of one or more globs, such as ["docs/**"]'),
]


COMMON_LANE = ""
"""The name of the lane that every batch queue has, and that no policy can name."""


class LanePolicy(msgspec.Struct, frozen=True, kw_only=True):
    """A table `[bot.lanes.NAME]`: a part of the repository, and the checks that test it."""

    paths: Globs
    checks: CheckNames


class BotPolicy(ChoresPolicy, frozen=True, kw_only=True):
    """The table `[bot]`: the bot's name, its queue, freezes, and the chores."""

    name: str = "stacktool"
    queue: Literal["direct", "batch"] = "direct"
    parallel: Parallel = 1
    batch_checks: CheckNames | None = None
    """The checks that a batch needs. None stands for all that are required."""
    lanes: Mapping[str, LanePolicy] = {}
    timeout: str = "4h"
    freeze_label: Label | None = None
    freezes: Mapping[str, Freeze] = {}
    force_by: tuple[Subscriber, ...] | None = None
    """Who may use `merge -f`. None lets everyone with write access use it."""

    def __post_init__(self) -> None:
        """Refuse wrong settings of the chores, and a name or `timeout` in the wrong form."""
        super().__post_init__()
        for lane in self.lanes:
            if not re.fullmatch(r"\w[\w-]{0,39}", lane, re.ASCII):
                advice = 'the name of a lane must be one word, such as "docs" or "web-app".'
                raise BadValue(advice, "lanes", lane)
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
        """The `timeout` setting, in seconds."""
        return parse_duration(self.timeout)


_NO_BOT = BotPolicy()


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    """The whole of the team's policy file."""

    submit: SubmitPolicy = msgspec.field(default_factory=SubmitPolicy)
    land: LandPolicy = msgspec.field(default_factory=LandPolicy)
    bot: BotPolicy = msgspec.field(default_factory=lambda: _NO_BOT)

    @property
    def has_bot(self) -> bool:
        """Whether the file says that the team uses the merge bot, if only by an empty `[bot]`."""
        return self.bot is not _NO_BOT or self.land.via == "bot"


def parse_policy(text: str | None) -> Policy:
    """Parse the text of the policy file, or return the defaults if there is none.

    Raises `UsageError` with the line of a mistake.
    """
    return parse_tables(text, Policy, POLICY_PATH) if text else Policy()
